# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# usage: constantly.sh EVICTIONS RUNNER-ARGUMENT...
# Runs tests with FALLOW_COLD=0s, and fails unless their processes evicted that many pages in all.
set -u
least=$1
shift
[ "$(id -u)" -eq 0 ] || {
	echo '0 passed, 0 failed, 1 skipped'
	echo '# skipped: cold pages are tested as root'
	exit
}

SELFTEST_COLD=$(mktemp -d)
trap 'rm -rf "$SELFTEST_COLD"' EXIT
chmod 1777 "$SELFTEST_COLD"
export SELFTEST_COLD SELFTEST_MODES=uffd SELFTEST_VARIANTS=uffd_root
export SELFTEST_TIMEOUT_SCALE=$((${SELFTEST_TIMEOUT_SCALE:-1} * 3))
"$(dirname "$0")/../run_kselftest.sh" "$@"
status=$?

evictions=$(find "$SELFTEST_COLD" -name '*.json' -exec cat {} + |
	sed -n 's/.*"cold_evicted_bytes": *\([0-9]*\).*/\1/p' |
	awk -v page="$(getconf PAGESIZE)" '{ sum += $1 } END { printf "%d", sum / page }')
echo "# $evictions pages were evicted, and $least had to be"
[ "$evictions" -ge "$least" ] && exit "$status"
