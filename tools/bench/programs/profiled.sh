#!/bin/sh
# SPDX-License-Identifier: MIT
# Becomes a command under the profiler that BENCH_SUBJECT names, and fails unless that wrote a profile.
#
#   profiled.sh FALLOWCTL DIRECTORY COMMAND...
set -eu

fallowctl=$1
profile=$2/profile
shift 2

export PYTHONMALLOC=malloc
rm -f "$profile"*
case $BENCH_SUBJECT in
glibc) exec "$@" ;;
fallow:unprofiled) exec "$fallowctl" run -- "$@" ;;
fallow) "$fallowctl" profile -o "$profile" -- "$@" ;;
jemalloc:unprofiled) LD_PRELOAD=libjemalloc.so.2 exec "$@" ;;
jemalloc)
	settings=${MALLOC_CONF:+$MALLOC_CONF,}prof:true,prof_final:true,prof_prefix:$profile
	LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=$settings "$@"
	;;
heaptrack) heaptrack -o "$profile" "$@" 2>/dev/null | sed -n '/^starting application/{n;p;}' ;;
esac
set -- "$profile"*
[ -s "$1" ]
