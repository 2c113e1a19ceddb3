#!/bin/sh
# SPDX-License-Identifier: MIT
# The harness reports every way in which a test can end.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

outcomes=$SELFTEST_BUILD/selftests/framework/helpers/outcomes

# assert_passes TEST
assert_passes() {
	run "$outcomes" -t "$1"
	assert_eq 0 "$status"
	assert_match "KTAP version 1?1..1?ok 1 global.$1?# Totals: pass:1 fail:0 skip:0" "$out"
}

# assert_fails TEST DIAGNOSTIC
assert_fails() {
	run "$outcomes" -t "$1"
	assert_eq 1 "$status"
	assert_match "*# *$2*not ok 1 global.$1?# Totals: pass:0 fail:1 skip:0" "$out"
}

checks_that_hold_pass() {
	assert_passes passes
}

every_relation_can_fail_and_prints_both_values() {
	assert_fails fails_every_relation '-1 (-1) == SIZE_MAX (18446744073709551615,'
	assert_eq 12 "$(echo "$out" | grep -c 'outcomes.c:[0-9]*: expected')"
}

skip_gives_its_reason_and_status_4() {
	run "$outcomes" -t skips
	assert_eq 4 "$status"
	assert_match '*ok 1 global.skips # SKIP reason 7*' "$out"
}

skip_does_not_hide_a_failure() {
	assert_fails skips_after_failing 'expected 1'
}

checking_nothing_fails() {
	assert_fails checks_nothing 'checked nothing'
}

leaving_by_another_way_fails() {
	assert_fails crashes 'killed by signal'
	assert_fails exits_early 'exited before the end'
	assert_fails fails_at_exit 'exited with status 3'
}

time_out_fails_and_kills_the_whole_group() {
	need flock
	export LOCK="$PWD/lock"
	assert_fails hangs 'timed out after'
	timeout 20 flock "$LOCK" true
}

expected_signal_must_arrive() {
	assert_passes gets_its_signal
	assert_fails gets_another_signal 'killed by signal'
	assert_fails gets_no_signal 'ended without signal'
}

expected_message_must_appear() {
	assert_passes says_its_message
	assert_fails says_another_message 'other words'
}

failures_are_heard_from_anywhere() {
	for place in in_a_thread in_a_fork without_descriptors before_exec; do
		assert_fails "fails_$place" 'expected 5 (5) == 6 (6)'
	done
}

assert_stops_the_body_and_teardown_still_runs() {
	run "$outcomes" -f shape -v square
	assert_eq 1 "$status"
	assert_match '*teardown of 4?not ok 1 shape.square.has_three_corners*' "$out"
	assert_no_match '*past the assertion*' "$out"
	run "$outcomes" -f shape -v triangle
	assert_eq 0 "$status"
	assert_match '*past the assertion?# teardown of 3?ok 1 *' "$out"
}

tests_are_listed_and_selected() {
	run "$outcomes" -l -f shape
	assert_match 'shape.triangle.has_three_corners?shape.square.has_three_corners' "$out"
	run "$outcomes" -t no_such_test
	assert_eq 2 "$status"
}

variants_are_narrowed_only_where_one_is_named() {
	run env SELFTEST_VARIANTS='circle square' "$outcomes" -l -f shape
	assert_eq shape.square.has_three_corners "$out"
	run env SELFTEST_VARIANTS='circle squar' "$outcomes" -l -f shape
	assert_match 'shape.triangle.*shape.square.*' "$out"
	run env SELFTEST_VARIANTS=square "$outcomes" -l -t passes
	assert_eq global.passes "$out"
}

ktap_main checks_that_hold_pass every_relation_can_fail_and_prints_both_values \
	skip_gives_its_reason_and_status_4 skip_does_not_hide_a_failure checking_nothing_fails \
	leaving_by_another_way_fails time_out_fails_and_kills_the_whole_group \
	expected_signal_must_arrive expected_message_must_appear failures_are_heard_from_anywhere \
	assert_stops_the_body_and_teardown_still_runs tests_are_listed_and_selected \
	variants_are_narrowed_only_where_one_is_named
