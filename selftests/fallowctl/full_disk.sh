#!/bin/sh
# SPDX-License-Identifier: MIT
# Output that cannot be written is a failure, and costs nothing that was written before.
# shellcheck source=selftests/fallowctl/common.sh disable=SC2016 # Inner shells expand them.
. "$(dirname "$0")/common.sh"

# Starts a process that is sampling and sets pid. It ends when descriptor 8 is closed.
start_sampling() {
	mkfifo to from
	"$fallowctl" profile -o /dev/null cat <to >from &
	pid=$!
	exec 8>to 9<from
	echo >&8
	read -r _ <&9
}

# on_full_disk COMMAND...: with disk/ on a full file system, which is then copied out.
on_full_disk() {
	unshare --mount --map-root-user sh -c '
		mount -t tmpfs -o size=64k none small && cp -a disk/. small && mount --bind small disk || exit 99
		cat /dev/zero >disk/filler 2>/dev/null
		"$@"
		status=$?
		umount disk && rm small/filler disk/* && cp -a small/. disk && exit $status' sh "$@"
}

need_small_disk() {
	mkdir small
	unshare --mount --map-root-user mount -t tmpfs none small ||
		skip 'this user may not mount a file system'
}

# Standard error goes through a pipe, to which the limit does not apply.
under_size_limit() {
	said=$(prlimit --fsize=16 "$@" 2>&1 >/dev/null) && ending=0 || ending=$?
	echo "$said" >&2
	return "$ending"
}

# As under a service manager, which has SIGPIPE ignored.
into_closed_pipe() {
	{
		trap '' PIPE
		while echo 2>/dev/null; do :; done
		"$@" && ending=0 || ending=$?
		echo "$ending" >ending
	} | true
	return "$(cat ending)"
}

# assert_kept STATUS CAUSE COMMAND...: it is given disk/old, and then the absent disk/new, for FILE.
assert_kept() {
	expected=$1 cause=$2
	shift 2
	for name in old new; do
		rm -rf disk
		mkdir disk
		echo previous >disk/old
		# shellcheck disable=SC2046 # None of the words has a space.
		run $(echo "$@" | sed "s|FILE|disk/$name|")
		assert_ended "$expected" "*cannot write *disk/$name: $cause"
		assert_eq 'old previous' "$(ls -A disk) $(cat disk/old)"
	done
}

# assert_all_kept CAUSE WRAPPER
assert_all_kept() {
	ln -s "$fallowctl" fallowctl
	./fallowctl profile -o profile true
	assert_kept 1 "$1" "$2" ./fallowctl report -o FILE profile
	assert_kept 1 "$1" "$2" ./fallowctl compare --runs 1 --subjects glibc --json FILE true
	assert_kept 1 "$1" "$2" ./fallowctl profile -o FILE true
	assert_kept 0 "$1" "$2" ./fallowctl run --stats FILE true
}

full_disk_keeps_the_previous_file() {
	need_small_disk
	assert_all_kept 'No space left on device' on_full_disk
}

size_limit_keeps_the_previous_file() {
	need prlimit
	assert_all_kept 'File too large' under_size_limit
	start_sampling
	assert_kept 1 'File too large' under_size_limit ./fallowctl profile -o FILE --pid "$pid"
}

file_behind_a_link_is_kept_too() {
	need_small_disk
	mkdir disk
	echo previous >disk/old
	ln -s disk/old link
	run on_full_disk "$fallowctl" compare --runs 1 --subjects glibc --json link \
		--name "$(printf %09000d 0)" true
	assert_ended 1 '*cannot write link: No space left on device'
	assert_eq previous "$(cat link)"
}

lost_profile_fails_only_a_command_that_succeeded() {
	compile leaver '#include <stdio.h>
		#include <stdlib.h>
		#include <unistd.h>
		int main(int argc, char **argv)
		{
			if (argc > 2)
				_exit(atoi(argv[1]));
			printf("buffered");
			return atoi(argv[1]);
		}'
	for ending in 0:1 42:42; do
		run "$fallowctl" profile -o /dev/full ./leaver "${ending%:*}"
		assert_ended "${ending#*:}" '*cannot write /dev/full: No space left on device'
		assert_eq buffered "$out"
		run "$fallowctl" profile -o /dev/full ./leaver "${ending%:*}" at-once
		assert_ended "${ending#*:}" '*cannot write /dev/full: No space left on device'
	done
	run "$fallowctl" profile -o /dev/full sh -c './leaver 0; echo " $?"'
	assert_eq 'buffered 0' "$out"
	run env FALLOW_PROFILE=/dev/full "$fallowctl" run ./leaver 0
	assert_ended 0 '*cannot write /dev/full: No space left on device'
}

lost_standard_output_is_a_failure() {
	ln -s "$SELFTEST_SOURCE/selftests/snapshot/version-1.snapshot" snapshot
	"$fallowctl" profile -o profile true
	start_sampling
	for arguments in --help 'doctor --json' "stat $pid" "stat --watch $pid" 'report -o - profile' \
		'snapshot info snapshot' 'compare --runs 1 --subjects glibc true' \
		"profile -o /dev/stdout --pid $pid"; do
		run sh -c "\"\$0\" $arguments >/dev/full" "$fallowctl"
		assert_ended 1 '*cannot write*: No space left on device'
		# shellcheck disable=SC2086 # A list of words.
		run into_closed_pipe "$fallowctl" $arguments
		assert_ended 1 '*cannot write*: Broken pipe'
	done
}

ktap_main \
	full_disk_keeps_the_previous_file \
	size_limit_keeps_the_previous_file \
	file_behind_a_link_is_kept_too \
	lost_profile_fails_only_a_command_that_succeeded \
	lost_standard_output_is_a_failure
