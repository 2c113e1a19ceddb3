#!/bin/sh
# SPDX-License-Identifier: MIT
# Becomes one trial of a service. The trial generates the load, so it runs on plain glibc, and
# passes the subject's allocator on to the server alone.
#
#   launch.sh PYTHON ARGUMENT...
set -eu

python=$1
shift

# Distributions link some servers to jemalloc, so glibc's malloc is preloaded like any other.
export SERVER_LD_PRELOAD="${LD_PRELOAD:-libc.so.6}"
export SERVER_GLIBC_TUNABLES="${GLIBC_TUNABLES:-}"
export SERVER_PYTHONMALLOC="${PYTHONMALLOC:-malloc}"
unset LD_PRELOAD GLIBC_TUNABLES PYTHONMALLOC

cd "$(dirname "$0")/.."
exec "$python" -B -m services.trial "$@"
