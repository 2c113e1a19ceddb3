#!/bin/sh
# SPDX-License-Identifier: MIT
# Becomes a workload of the latency suite, on the collector that BENCH_SUBJECT names.
#
#   launch.sh BUILD GC_LOG server|map|ring THREADS LIMIT_MIB LIVE_MIB REQUESTS RATE
set -eu

build=$1 log=$2
shift 2

case $BENCH_SUBJECT in
hotspot*) exec "$(dirname "$0")/../heap/hotspot.sh" "$build" "$log" "$3" Latency "$@" ;;
go) exec "$build/bench/latency/go" "$@" ;;
fallow:*) export FALLOW_PAUSE="${BENCH_SUBJECT#fallow:}" ;;
esac
exec "$build/bench/latency/fallow" "$@"
