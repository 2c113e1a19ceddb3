#!/bin/sh
# SPDX-License-Identifier: MIT
# Becomes the code benchmark on the subject that BENCH_SUBJECT names.
#
#   launch.sh PROGRAMS BATCH OTHER_THREADS MILLISECONDS
set -eu

programs=$1
shift

# Without a userfaultfd, every page is toggled.
[ "$BENCH_SUBJECT" != fallow:mprotect ] || export FALLOW_PAGER=off
exec "$programs/${BENCH_SUBJECT%:*}" "${BENCH_SUBJECT#*:}" "$@"
