#!/bin/sh
# SPDX-License-Identifier: MIT
# Becomes a reference benchmark on the subject that BENCH_SUBJECT names.
#
#   launch.sh PROGRAMS BENCHMARK COUNT
set -eu

programs=$1
shift

if [ "$BENCH_SUBJECT" = hotspot-g1 ]; then
	exec java -XX:+UseG1GC -XX:-UsePerfData "-Djava.library.path=$programs" -cp "$programs" \
		Refs "$@"
fi
exec "$programs/$BENCH_SUBJECT" "$@"
