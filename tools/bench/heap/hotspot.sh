#!/bin/sh
# SPDX-License-Identifier: MIT
# Becomes a Java workload on the HotSpot and the collector that BENCH_SUBJECT names.
#
#   hotspot.sh BUILD GC_LOG LIMIT_MIB CLASS [ARGUMENT]...
set -eu

build=$1 log=$2 limit=$3
shift 3

case $BENCH_SUBJECT in
hotspot25-*) java=$build/cache/openjdk25/lib/jvm/bin/java ;;
*) java=java ;;
esac

case ${BENCH_SUBJECT#*-} in
serial) set -- -XX:+UseSerialGC "$@" ;;
parallel) set -- -XX:+UseParallelGC "$@" ;;
g1) set -- -XX:+UseG1GC "$@" ;;
zgc) set -- -XX:+UseZGC "$@" ;;
shenandoah) set -- -XX:+UseShenandoahGC -XX:ShenandoahGCMode=generational "$@" ;;
esac

exec "$java" "-Xms${limit}m" "-Xmx${limit}m" -XX:-UsePerfData -Xlog:disable \
	"-Xlog:gc,gc+phases:file=$log::filecount=0" "-Dbench.log=$log" -cp "$build/bench/heap/java" "$@"
