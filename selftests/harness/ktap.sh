# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# KTAP for test scripts. A script sources this file, defines a function for each test, and ends
# with ktap_main and their names:
#
#	. "$(dirname "$0")/../harness/ktap.sh"
#	version_is_printed() {
#		run "$SELFTEST_BUILD/fallowctl" --version
#		assert_eq 0 "$status"
#		assert_match 'fallowctl *' "$out"
#	}
#	ktap_main version_is_printed
#
# Each test runs in a subshell under set -e, in an empty directory. Its output is shown if it fails.
# SELFTEST_SOURCE and SELFTEST_BUILD are the absolute paths of the checkout and of the build.

SELFTEST_SOURCE=${SELFTEST_SOURCE:-$(cd "$(dirname "$0")/../.." && pwd)}
SELFTEST_BUILD=${SELFTEST_BUILD:-$SELFTEST_SOURCE/build}
case $SELFTEST_BUILD in
/*) ;;
*) SELFTEST_BUILD=$PWD/$SELFTEST_BUILD ;;
esac
export SELFTEST_SOURCE SELFTEST_BUILD

# fail MESSAGE: ends the test as failed, even from a subshell or a pipeline.
fail() {
	printf '%s\n' "$*" >>"$ktap_directory/failure"
	exit 1
}

# skip REASON: ends the test as skipped.
skip() {
	printf '%s\n' "$*" >"$ktap_directory/skip"
	exit 0
}

# need COMMAND...: skips the test unless all of them are installed.
need() {
	for ktap_command; do
		command -v "$ktap_command" >/dev/null || skip "$ktap_command is not installed"
	done
}

# need_mode MODE: skips the test unless the kernel would let this user have that pager mode.
need_mode() {
	ktap_mode=$(FALLOW_PAGER=$1 "$SELFTEST_BUILD/selftests/programs/helpers/granted_mode")
	[ "$ktap_mode" = "$1" ] || skip "the kernel gives this user $ktap_mode mode"
}

# run COMMAND...: sets status, out and err.
# shellcheck disable=SC2034 # The caller reads them.
run() {
	status=0
	"$@" >"$ktap_directory/out" 2>"$ktap_directory/err" || status=$?
	out=$(cat "$ktap_directory/out")
	err=$(cat "$ktap_directory/err")
	printf '$ %s\n%s\n%s\n' "$*" "$out" "$err"
}

# assert_eq EXPECTED SEEN
assert_eq() {
	[ "$1" = "$2" ] || fail "expected '$1', got '$2'"
}

# assert_match PATTERN TEXT: the whole of TEXT matches the shell pattern.
assert_match() {
	# shellcheck disable=SC2254 # It is meant as a pattern.
	case $2 in
	$1) ;;
	*) fail "expected '$2' to match '$1'" ;;
	esac
}

# assert_no_match PATTERN TEXT
assert_no_match() {
	# shellcheck disable=SC2254 # It is meant as a pattern.
	case $2 in
	$1) fail "expected '$2' not to match '$1'" ;;
	esac
}

# ktap_run NUMBER TEST: must not be called as a condition, which would switch set -e off.
ktap_run() {
	# A process that the last test left behind may still be writing in its directory.
	rm -rf "$ktap_directory"/work* "$ktap_directory/skip" "$ktap_directory/failure" 2>/dev/null
	mkdir "$ktap_directory/work$1"
	(
		set -e
		cd "$ktap_directory/work$1"
		"$2"
	) </dev/null >"$ktap_directory/log" 2>&1
	ktap_status=$?
	if [ "$ktap_status" -ne 0 ] && [ ! -e "$ktap_directory/failure" ]; then
		echo "a command failed with status $ktap_status" >"$ktap_directory/failure"
	fi
	if [ -e "$ktap_directory/failure" ]; then
		awk '{ print "# " $0 }' "$ktap_directory/log" "$ktap_directory/failure"
		echo "not ok $1 $2"
		ktap_result=1
	elif [ -e "$ktap_directory/skip" ]; then
		echo "ok $1 $2 # SKIP $(cat "$ktap_directory/skip")"
	else
		echo "ok $1 $2"
		[ "$ktap_result" -eq 1 ] || ktap_result=0
	fi
}

# ktap_main TEST...: exits with 1 if any failed, 4 if all were skipped, and otherwise 0.
ktap_main() {
	set +e
	ktap_directory=$(mktemp -d) || exit 1
	trap 'rm -rf "$ktap_directory"' EXIT
	trap 'exit 1' HUP INT TERM
	chmod 755 "$ktap_directory"
	ktap_result=4
	ktap_number=0
	printf 'KTAP version 1\n1..%d\n' $#
	for ktap_test; do
		ktap_number=$((ktap_number + 1))
		ktap_run "$ktap_number" "$ktap_test"
	done
	exit "$ktap_result"
}
