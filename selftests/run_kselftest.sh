#!/bin/sh
# SPDX-License-Identifier: MIT
# Runs the built selftests, prints KTAP, and totals their cases. Needs only what busybox has.

usage() {
	cat >&2 <<-END
		usage: $0 [-l] [-s] [-b BUILD] [-j JOBS] [-c COLLECTION]... [-t COLLECTION:TEST]...
		  -l  list the tests and run none
		  -s  fail a skip that allowed_skips.sh does not list, as \$SELFTEST_STRICT=1 does
		  -b  the build directory (default: \$SELFTEST_BUILD, or build)
		  -j  run this many at once, but for those in a line alone=TEST... of their "settings"
		  -c  run a collection
		  -t  run one program or script
		A test may take 300 s, or the timeout=SECONDS in its collection's file "settings",
		multiplied by \$SELFTEST_TIMEOUT_SCALE.
	END
	exit 2
}

die() {
	echo "$0: $*" >&2
	exit 2
}

# select_tests PATTERN...: prints the listed tests that match. Each pattern must match some.
select_tests() {
	for pattern; do
		found=
		while read -r entry; do
			# shellcheck disable=SC2254 # It is meant as a pattern.
			case $entry in
			$pattern) echo "$entry" && found=yes ;;
			esac
		done <"$list"
		[ "$found" ] || die "no test matches $pattern; -l lists them"
	done
}

# setting COLLECTION NAME
setting() {
	sed -n "s/^$2=//p" "$SELFTEST_SOURCE/selftests/$1/settings" 2>/dev/null
}

# time_limit COLLECTION
time_limit() {
	seconds=$(setting "$1" timeout)
	echo $((${seconds:-300} * ${SELFTEST_TIMEOUT_SCALE:-1}))
}

# execute COLLECTION TEST: leaves the output in $log, and sets status, took and problem.
execute() {
	case $2 in
	*.sh) path=$SELFTEST_SOURCE/selftests/$1/$2 ;;
	*) path=$SELFTEST_BUILD/selftests/$1/$2 ;;
	esac
	limit=$(time_limit "$1")
	started=$(date +%s)
	# In the background, because a shell puts off its traps while a command is in the foreground.
	timeout -k 10 "$limit" "$path" </dev/null >"$log" 2>&1 &
	child=$!
	wait "$child" 2>/dev/null
	status=$?
	child=
	problem=
	took=$(($(date +%s) - started))
	if [ "$status" -ne 0 ] && [ "$took" -ge "$limit" ]; then
		problem="TIMEOUT after $limit s"
	fi
}

# allow CASE-PATTERN REASON-PATTERN [CONDITION...]: a line of the list. Exits if it covers the skip.
# shellcheck disable=SC2254,SC2317 # They are meant as patterns, and the list calls this.
allow() {
	case $skipped_case in $1) ;; *) return 0 ;; esac
	case $skip_reason in $2) ;; *) return 0 ;; esac
	shift 2
	if [ $# -eq 0 ] || "$@"; then
		exit 0
	fi
}

# unlisted_skips COLLECTION:TEST: prints a line for each that $log has.
unlisted_skips() {
	if [ $((good + bad)) -eq 0 ] && ! grep -q '^ok ' "$log"; then
		echo "(all) # SKIP $(sed -n 's/^1\.\.0 *# SKIP *//p' "$log")"
	else
		sed -n '/# SKIP/s/^ok [0-9]* *//p' "$log"
	fi | while read -r line; do
		skipped_case=${line%%"# SKIP"*}
		skipped_case="$1 ${skipped_case% }"
		skip_reason=${line#*"# SKIP"}
		skip_reason=${skip_reason# }
		(
			# shellcheck source=selftests/allowed_skips.sh
			. "$SELFTEST_SOURCE/selftests/allowed_skips.sh" >&2
			exit 1
		) </dev/null || echo "$skipped_case (unlisted skip: ${skip_reason:-no reason})"
	done
}

# fail_unlisted_skips COLLECTION:TEST: moves them from skips to bad.
fail_unlisted_skips() {
	unlisted_skips "$1" >"$log.unlisted"
	sed 's/^/# /' "$log.unlisted"
	sed 's/^/# failed: /' "$log.unlisted" >>"$failures"
	unlisted=$(wc -l <"$log.unlisted")
	bad=$((bad + unlisted))
	skips=$((skips - unlisted))
}

# run_test NUMBER COLLECTION:TEST
run_test() {
	log=$scratch/$1/log
	execute "${2%%:*}" "${2#*:}"
	echo "# $2, $took s"
	awk '{ print "  " $0 }' "$log"

	planned=$(sed -n 's/^1\.\.\([0-9][0-9]*\).*/\1/p' "$log" | head -n 1)
	bad=$(grep -c '^not ok ' "$log")
	skips=$(grep -c '^ok .*# SKIP' "$log")
	good=$(($(grep -c '^ok ' "$log") - skips))
	sed -n "s/^not ok [0-9]* */# failed: $2 /p" "$log" >>"$failures"

	if [ "$problem" ]; then
		:
	elif [ "$status" -ne 0 ] && [ "$status" -ne 4 ] && [ "$bad" -eq 0 ]; then
		problem="exit status $status"
	elif [ $((good + bad + skips)) -eq 0 ] && { [ "$status" -eq 4 ] || [ "$planned" = 0 ]; }; then
		skips=1
	elif [ $((good + bad + skips)) -ne "${planned:--1}" ]; then
		problem="planned ${planned:-no} cases and reported $((good + bad + skips))"
	fi
	if [ "$strict" = 1 ] && [ "$skips" -gt 0 ]; then
		fail_unlisted_skips "$2"
	fi
	if [ "$problem" ]; then
		bad=$((bad + 1))
		echo "# failed: $2 ($problem)" >>"$failures"
	fi

	if [ "$bad" -gt 0 ]; then
		echo "not ok $1 $2${problem:+ # $problem}"
	elif [ "$good" -eq 0 ]; then
		echo "ok $1 $2 # SKIP"
	else
		echo "ok $1 $2"
	fi
	echo "$good $bad $skips" >>"$scratch/counts"
}

# work TEST...: runs each that no other worker has claimed, and leaves a report for it.
work() {
	child=
	trap '[ -z "$child" ] || kill "$child"; exit 1' HUP TERM
	for test; do
		number=$((number + 1))
		mkdir "$scratch/$number" 2>/dev/null || continue
		run_test "$number" "$test" >"$scratch/$number/unfinished"
		mv "$scratch/$number/unfinished" "$scratch/$number/report"
	done
}

# run_together JOBS TEST...: prints their reports in order.
run_together() {
	count=$1
	shift
	if [ "$count" -eq 1 ]; then
		for test; do
			mkdir "$scratch/$((number += 1))"
			run_test "$number" "$test"
		done
		return
	fi
	while [ $((count -= 1)) -ge 0 ]; do
		work "$@" &
		child="$child $!"
	done
	for test; do
		number=$((number + 1))
		until cat "$scratch/$number/report" 2>/dev/null; do sleep 0.2; done
	done
	wait
	child=
}

# Patterns and names are split into words but never expanded as paths.
set -f
SELFTEST_SOURCE=$(cd "$(dirname "$0")/.." && pwd)
build=${SELFTEST_BUILD:-$SELFTEST_SOURCE/build}
patterns=
only_list=
jobs=1
strict=${SELFTEST_STRICT:-0}
while getopts lsb:j:c:t: option; do
	case $option in
	l) only_list=yes ;;
	s) strict=1 ;;
	b) build=$OPTARG ;;
	j) jobs=$OPTARG ;;
	c) patterns="$patterns $OPTARG:*" ;;
	t) patterns="$patterns $OPTARG" ;;
	*) usage ;;
	esac
done
[ "$OPTIND" -gt $# ] || usage
[ "$jobs" -ge 1 ] 2>/dev/null || usage
[ "$strict" = 0 ] || [ "$strict" = 1 ] || die "SELFTEST_STRICT is $strict; expected 0 or 1"

list=$build/selftests/kselftest-list.txt
[ -f "$list" ] || die "$list is missing; 'make selftests' builds it"
SELFTEST_BUILD=$(cd "$build" && pwd)
export SELFTEST_SOURCE SELFTEST_BUILD

# shellcheck disable=SC2086 # One word a pattern.
tests=$(select_tests ${patterns:-*}) || exit
if [ "$only_list" ]; then
	echo "$tests"
	exit 0
fi

# The caller's settings must not reach the tests.
unset SELFTEST_STRICT
for name in $(env | sed -n 's/^\(FALLOW_[A-Za-z0-9_]*\)=.*/\1/p'); do
	unset "$name"
done

child=
scratch=$(mktemp -d) || exit 2
failures=$scratch/failures
trap 'rm -rf "$scratch"' EXIT
trap '[ -z "$child" ] || kill $child; exit 1' HUP INT TERM

together=
alone=
for test in $tests; do
	case " $(setting "${test%%:*}" alone) " in
	*" ${test#*:} "*) alone="$alone $test" ;;
	*) together="$together $test" ;;
	esac
done

number=0
: >"$failures"
: >"$scratch/counts"
printf 'KTAP version 1\n1..%d\n' "$(echo "$tests" | wc -w)"
# shellcheck disable=SC2086 # One word a test.
{
	run_together "$jobs" $together
	run_together 1 $alone
}
cat "$failures"
awk '{ passed += $1; failed += $2; skipped += $3 }
	END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed > 0 }' \
	"$scratch/counts"
