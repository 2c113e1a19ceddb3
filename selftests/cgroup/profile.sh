#!/bin/sh
# SPDX-License-Identifier: MIT
# A profile survives a real out-of-memory kill.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

group=/sys/fs/cgroup/leaky

# leak WHOLE [FILE]: runs a command out of memory, and sets leaked to the MiB in its profile. WHOLE is
# memory.oom.group, and FILE is for the command to wait for.
leak() {
	[ "${SELFTEST_GUEST-}" ] || skip 'creates cgroups, so it runs only in a guest'
	mkdir "$group"
	echo 128M >"$group/memory.max"
	echo 0 >"$group/memory.swap.max"
	echo "$1" >"$group/memory.oom.group"
	# shellcheck disable=SC2016 # It is for the inner shell.
	run sh -c 'echo $$ >"$0"; exec "$@"' "$group/cgroup.procs" "$SELFTEST_BUILD/fallowctl" profile \
		--format folded --interval 16K -o stacks "$SELFTEST_BUILD/selftests/cgroup/helpers/leaker" ${2:+"$2"}
	assert_eq 137 "$status"
	until rmdir "$group" 2>/dev/null; do sleep 0.1; done
	leaked=$(awk '/;main / { print int($NF / 1048576) }' stacks)
}

process_that_is_killed_alone_leaves_all_that_it_had() {
	leak 0
	[ "$leaked" -gt 100 ] || fail "the profile has $leaked MiB"
}

group_that_is_killed_whole_leaves_an_interim_profile() {
	leak 1 stacks
	[ "$leaked" -gt 0 ] || fail "the profile has $leaked MiB"
}

ktap_main process_that_is_killed_alone_leaves_all_that_it_had \
	group_that_is_killed_whole_leaves_an_interim_profile
