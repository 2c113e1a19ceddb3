#!/bin/sh
# SPDX-License-Identifier: MIT
# The runner and the helper for scripts count truthfully, on a tree of made-up tests.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

# add_test COLLECTION NAME CODE
add_test() {
	mkdir -p "selftests/$1" build/selftests
	cp "$SELFTEST_SOURCE/selftests/run_kselftest.sh" selftests
	printf '#!/bin/sh\n. "%s"\n%s\n' "$SELFTEST_SOURCE/selftests/harness/ktap.sh" "$3" \
		>"selftests/$1/$2.sh"
	chmod +x "selftests/$1/$2.sh"
	echo "$1:$2.sh" >>build/selftests/kselftest-list.txt
}

# assert_totals STATUS LAST_LINE [OPTION...]
assert_totals() {
	expected="$1: $2"
	shift 2
	run selftests/run_kselftest.sh -b build "$@"
	assert_eq "$expected" "$status: $(echo "$out" | tail -n 1)"
}

passes_and_skips_are_added_up() {
	add_test a one 'later() { skip not now; }; ktap_main true true later'
	add_test b two 'absent() { need no-such-command; }; ktap_main absent'
	assert_totals 0 '2 passed, 0 failed, 2 skipped'
	assert_match '*ok 3 later # SKIP not now*ok 2 b:two.sh # SKIP*' "$out"
}

strict_run_fails_each_skip_that_is_not_listed() {
	add_test a one 'listed() { skip no disk; }
		other_reason() { skip no core free; }
		other_case() { skip no disk; }
		borne_out() { skip old kernel; }
		belied() { skip one CPU; }
		ktap_main listed other_reason other_case borne_out belied true'
	add_test b one 'listed() { skip no disk; }; ktap_main listed'
	cat >selftests/allowed_skips.sh <<-'END'
		allow 'a:* listed' 'no d*'
		allow 'a:* other_reason' 'no d*'
		allow '*' 'old kernel' test 1 -eq 1
		allow '*' 'one CPU' test 1 -eq 2
	END
	assert_totals 0 '1 passed, 0 failed, 6 skipped'
	assert_totals 1 '1 passed, 4 failed, 2 skipped' -s -j 2
	assert_eq 'a:one.sh other_reason (unlisted skip: no core free)
a:one.sh other_case (unlisted skip: no disk)
a:one.sh belied (unlisted skip: one CPU)
b:one.sh listed (unlisted skip: no disk)' "$(echo "$out" | sed -n 's/^# failed: //p' | sort -s -k1,1)"
	assert_match '*not ok 1 a:one.sh*not ok 2 b:one.sh*' "$out"
	export SELFTEST_STRICT=1
	assert_totals 1 '1 passed, 4 failed, 2 skipped'
	SELFTEST_STRICT=yes
	assert_totals 2 ''
}

strict_run_sees_a_whole_test_being_skipped() {
	add_test a listed 'echo "1..0 # SKIP no disk"; exit 4'
	add_test a unlisted 'echo "1..0 # SKIP no core free"; exit 4'
	add_test a silent 'exit 4'
	add_test a empty 'echo 1..0'
	echo "allow 'a:*' 'no disk'" >selftests/allowed_skips.sh
	assert_totals 0 '0 passed, 0 failed, 4 skipped'
	assert_totals 1 '0 passed, 3 failed, 1 skipped' -s
	rm selftests/allowed_skips.sh
	assert_totals 1 '0 passed, 4 failed, 0 skipped' -s
}

committed_list_allows_what_the_machine_lacks_and_no_more() {
	add_test code one 'keys() { skip this processor has no protection keys; }
		busy() { skip other processes left no core free; }
		root() { skip needs root; }
		ktap_main keys busy root'
	cp "$SELFTEST_SOURCE/selftests/allowed_skips.sh" selftests
	if [ "$(id -u)" -eq 0 ]; then
		assert_totals 1 '0 passed, 2 failed, 1 skipped' -s
	else
		assert_totals 1 '0 passed, 1 failed, 2 skipped' -s
	fi
	assert_match '*# failed: code:one.sh busy *' "$out"
	assert_eq '' "$err"
}

failed_case_fails_the_run_and_is_named() {
	add_test a one 'differs() { assert_eq 1 2; }; ktap_main differs true'
	assert_totals 1 '1 passed, 1 failed, 0 skipped'
	assert_match "*expected '1', got '2'*# failed: a:one.sh differs*" "$out"
}

script_test_fails_at_any_failure() {
	add_test a one 'midway() { false; true; }
		piped() { fail inside | cat; }
		unlike() { assert_match "a*" b; }
		like() { assert_no_match "a*" a; }
		ktap_main midway piped unlike like undefined'
	assert_totals 1 '0 passed, 5 failed, 0 skipped'
}

bad_exit_after_good_cases_fails() {
	add_test a status 'echo 1..1; echo ok 1 fine; exit 1'
	add_test a signal 'echo 1..1; echo ok 1 fine; kill -KILL $$'
	assert_totals 1 '2 passed, 2 failed, 0 skipped'
}

missing_cases_fail() {
	add_test a short 'echo 1..2; echo ok 1 fine'
	add_test a silent true
	echo a:never_built >>build/selftests/kselftest-list.txt
	assert_totals 1 '1 passed, 3 failed, 0 skipped'
}

time_out_fails() {
	add_test a slow 'echo 1..0; exec sleep 1000'
	echo timeout=1 >selftests/a/settings
	assert_totals 1 '0 passed, 1 failed, 0 skipped'
	assert_match '*not ok 1 a:slow.sh # TIMEOUT*' "$out"
}

tests_are_listed_and_selected() {
	add_test a one 'ktap_main true'
	add_test a two 'ktap_main true true'
	add_test b one 'ktap_main false'
	assert_totals 0 '3 passed, 0 failed, 0 skipped' -c a
	assert_totals 0 '2 passed, 0 failed, 0 skipped' -t a:two.sh
	assert_totals 2 '' -c a -c misspelt
	run selftests/run_kselftest.sh -b build -l
	assert_match 'a:one.sh?a:two.sh?b:one.sh' "$out"
}

jobs_overlap_but_leave_lone_tests_alone() {
	add_test a lone "idle() { [ ! -e '$PWD/busy' ]; }; ktap_main idle"
	add_test a one "meet() { touch '$PWD/busy'; until [ -e '$PWD/met' ]; do sleep 0.1; done; }
		(ktap_main meet); rm '$PWD/busy'"
	add_test a two "meet() { touch '$PWD/met'; }; ktap_main meet false"
	printf 'timeout=20\nalone=lone.sh\n' >selftests/a/settings
	assert_totals 1 '3 passed, 1 failed, 0 skipped' -j 2
	assert_match '*?ok 1 a:one.sh*not ok 2 a:two.sh*ok 3 a:lone.sh*' "$out"
}

ktap_main jobs_overlap_but_leave_lone_tests_alone passes_and_skips_are_added_up \
	strict_run_fails_each_skip_that_is_not_listed strict_run_sees_a_whole_test_being_skipped \
	committed_list_allows_what_the_machine_lacks_and_no_more \
	failed_case_fails_the_run_and_is_named \
	script_test_fails_at_any_failure bad_exit_after_good_cases_fails missing_cases_fail \
	time_out_fails tests_are_listed_and_selected
