#!/bin/sh
# SPDX-License-Identifier: MIT
# Becomes a workload of the shared suite, set up as BENCH_SUBJECT says.
#
#   launch.sh PROGRAMS local-heaps|shared-heap|old-heap|map LIMIT_MIB [ARGUMENT]...
#   launch.sh PROGRAMS server GC_LOG LIMIT_MIB ACCOUNTS REQUESTS
set -eu

programs=$1 workload=$2
shift 2

case $workload/$BENCH_SUBJECT in
local-heaps/fallow) exec "$programs/fallow/churn" local 2 "$@" ;;
local-heaps/fallow:one-thread) exec "$programs/fallow/churn" local 1 "$@" ;;
local-heaps/fallow:crowded)
	env -u COMPARE_METRICS "$programs/fallow/churn" local 1 "$@" >/dev/null &
	"$programs/fallow/churn" local 1 "$@"
	wait $!
	exit
	;;
shared-heap/*) exec "$programs/$BENCH_SUBJECT/churn" shared 2 "$@" ;;
server/fallow) exec "$programs/fallow/server" 2 "$2" "$3" "$4" ;;
server/fallow:16-threads) exec "$programs/fallow/server" 16 "$2" "$3" "$4" ;;
server/hotspot*)
	exec "$(dirname "$0")/../heap/hotspot.sh" "$programs/../.." "$1" "$2" Server 2 "$3" "$4"
	;;
map/fallow) exec "$programs/fallow/map" local "$@" ;;
old-heap/fallow) exec "$programs/fallow/old-heap" local "$@" ;;
old-heap/fallow:barrier-free) exec "$programs/fallow/old-heap" barrier-free "$@" ;;
old-heap/fallow:tracking-off)
	export FALLOW_TRACKING=off
	exec "$programs/fallow/old-heap" barrier-free "$@"
	;;
esac

echo "$0: $workload has no subject called '$BENCH_SUBJECT'" >&2
exit 1
