#!/bin/sh
# SPDX-License-Identifier: MIT
# Long work shows its progress at a terminal, and only there.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/common.sh"

# expect_progress TEXT COMMAND...: a carriage return is shown as <.
expect_progress() {
	text=$1
	shift
	python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$@" </dev/null | tr '\r' '<' >screen
	assert_match "*$text*<                        <*" "$(cat screen)"
	run "$@"
	assert_eq 0 "$status"
	assert_no_match "*$text*" "$out$err"
}

comparing_shows_it() {
	expect_progress 'round 1 of 1' "$fallowctl" compare --runs 1 --warm-up 0 true
}

verifying_a_snapshot_shows_it() {
	expect_progress 'checking chunks' "$fallowctl" snapshot verify \
		"$SELFTEST_SOURCE/selftests/snapshot/version-1.snapshot"
}

taking_a_running_processs_profile_shows_it() {
	start "$fallowctl" profile -o at-exit "$blocks" wait
	expect_progress 'finding symbols' "$fallowctl" profile -o now --pid "$pid"
	finish
}

ktap_main comparing_shows_it verifying_a_snapshot_shows_it taking_a_running_processs_profile_shows_it
