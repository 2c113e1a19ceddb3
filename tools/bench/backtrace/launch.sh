#!/bin/sh
# SPDX-License-Identifier: MIT
# Becomes the backtrace benchmark on the subject that BENCH_SUBJECT names.
#
#   launch.sh PROGRAMS LIMIT_MIB DEPTH MILLISECONDS
set -eu

programs=$1 limit=$2
shift 2

if [ "$BENCH_SUBJECT" = hotspot-g1 ]; then
	exec java -XX:+UseG1GC "-Xms${limit}m" "-Xmx${limit}m" -XX:-UsePerfData \
		-cp "$programs" Fill "$@"
fi
exec "$programs/fill" "$limit" "$@"
