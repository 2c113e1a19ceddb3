#!/bin/sh
# SPDX-License-Identifier: MIT
# Becomes a heap workload on the collector that BENCH_SUBJECT names, since `fallowctl compare`
# gives every subject the same command.
#
#   launch.sh PROGRAMS GC_LOG WORKLOAD JAVA_CLASS LIMIT_MIB [ARGUMENT]...
set -eu

programs=$1 log=$2 workload=$3 class=$4 limit=$5
shift 5

case $BENCH_SUBJECT in
hotspot*) exec "$(dirname "$0")/hotspot.sh" "$programs/../.." "$log" "$limit" "$class" "$@" ;;
*) exec "$programs/$BENCH_SUBJECT/$workload" "$limit" "$@" ;;
esac
