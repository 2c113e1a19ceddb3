#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl trim, and the options of fallowctl run for cold pages.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/common.sh"

# They need what faults mode does.
need_cold_pages() {
	need_mode faults
	export FALLOW_PAGER=uffd
}

process_shrinks_and_says_so() {
	need_cold_pages
	start "$fallowctl" run --cold '1 H' --cold-dir . "$blocks" wait
	run "$fallowctl" trim "$pid"
	assert_match 'resident * MiB, from 2* MiB*cold *2* MiB, kept in * of a file*' "$out"
	assert_match '*kept resident*MiB   of files*stacks, code*' "$out"
	"$fallowctl" stat --json "$pid" >reading
	assert_eq True "$(json reading 'j["cold_bytes"] > 250 << 20 > 20 * j["spaces"]["malloc"]["resident_bytes"]')"
	assert_match '*cold * kept in*' "$("$fallowctl" stat "$pid")"
	finish
}

process_without_cold_pages_is_named() {
	start "$fallowctl" run "$blocks" wait
	run "$fallowctl" trim "$pid"
	assert_ended 1 "*process $pid was not started with FALLOW_COLD*"
	finish
	run "$fallowctl" trim $$
	assert_ended 1 "*$$*Fallow*"
}

obstacle_is_named_by_each_command() {
	export FALLOW_PAGER=thread
	start "$fallowctl" run --cold 1h "$blocks" wait
	run "$fallowctl" trim "$pid"
	assert_ended 1 "*process $pid cannot have cold pages: *FALLOW_PAGER rules out*"
	assert_match '*cold *asked for, but off: *FALLOW_PAGER rules out*' "$("$fallowctl" stat "$pid")"
	finish
	assert_match '*Cold pages: *would be off*FALLOW_PAGER rules out*' "$("$fallowctl" doctor)"
}

doctor_says_when_they_would_work() {
	need_cold_pages
	assert_match '*Cold pages: *would work*' "$("$fallowctl" doctor)"
}

mistakes_are_named() {
	run "$fallowctl" trim
	assert_ended 2 '*name one process*'
	run "$fallowctl" run --cold soon true
	assert_ended 0 'fallow: ignoring FALLOW_COLD=soon: expected a time*'
}

ktap_main process_shrinks_and_says_so process_without_cold_pages_is_named \
	obstacle_is_named_by_each_command doctor_says_when_they_would_work mistakes_are_named
