#!/bin/sh
# SPDX-License-Identifier: MIT
# The watcher saves the profile of a process that is killed, wherever that runs and however short its life.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/common.sh"

victim=$helpers/victim
serving=$helpers/serving
profile='profile --format folded --interval 16K'

# watch COMMAND...: the pipe closes once the watcher has saved the command's profile.
watch() {
	messages=$("$@" 2>&1) || :
}

# The options are several words.
# shellcheck disable=SC2086
profiled() {
	"$fallowctl" $profile -o stacks "$@"
}

# assert_hoards COUNT FILE...: that many of the files have the victim's block.
assert_hoards() {
	count=$1
	shift
	assert_eq "$count" "$(cat "$@" | grep -c ";hoard $((16 * MIB))\$")"
	rm -f stacks*
}

need_namespaces() {
	unshare -rpfn --mount-proc true || skip 'this user may not create these namespaces'
}

is_in_container() {
	[ "$(stat -L -c %i /proc/self/ns/pid)" != 4026531836 ]
}

# Sets post to the name of the socket, and key and pid to those of a command that waits.
start_waiting_command() {
	# shellcheck disable=SC2016,SC2086 # It is for the inner shell.
	start "$fallowctl" $profile -o stacks sh -c 'echo $FALLOW_PROFILE_KEY $FALLOW_PROFILE_FILTERS >settings; echo; read -r _ || :'
	read -r key filters <settings
	post=/tmp/fallow-profile-$pid-$((key % 65536))
}

# outsider KEY: a victim that only its mirror can make known. Sets outsider.
outsider() {
	FALLOW_PROFILE=$PWD/stacks FALLOW_PROFILE_PID=$pid FALLOW_PROFILE_KEY=$1 \
		FALLOW_PROFILE_FILTERS=$filters LD_PRELOAD=$preload "$victim" 8>&- &
	outsider=$!
	wait "$outsider" 2>/dev/null || :
}

filter_that_allows_mirrors_gets_them() {
	# shellcheck disable=SC2086
	watch "$victim" without swapon "$fallowctl" $profile -o stacks "$victim"
	assert_hoards 1 stacks
}

filter_that_kills_for_a_mirror_is_not_provoked() {
	for call in accept connect memfd_create sendmsg socket; do
		# shellcheck disable=SC2086
		echo early | "$victim" without "$call" "$fallowctl" $profile -o before "$serving" >/dev/null
		assert_near $((64 * MIB)) "$(live leak_early before)"
		echo early | profiled "$victim" without "$call" "$serving" >/dev/null
		assert_near $((64 * MIB)) "$(live leak_early)"
		rm before stacks
		KILL_THREAD=1 "$victim" without "$call" "$fallowctl" profile -o before true
	done
	compile_static static
	profiled "$victim" without getpid ./static
}

# Its parent reaps it at once. A busy machine may keep the watcher from its copy, so there are many tries.
command_without_a_mirror_leaves_an_early_copy() {
	for _ in $(seq 100); do
		# shellcheck disable=SC2016,SC2086
		watch "$victim" without memfd_create "$fallowctl" $profile -o stacks sh -c 'sleep 0.04; kill -s KILL $$'
		[ ! -e stacks ] || return 0
	done
	fail "it left nothing: $messages"
}

process_in_another_pid_namespace_leaves_one() {
	need_namespaces
	# shellcheck disable=SC2016
	watch profiled unshare -rpf sh -c '"$0"; :' "$victim"
	assert_hoards 1 stacks.*
}

# With a network of their own they cannot ask the watcher for their ids.
processes_with_one_id_in_different_namespaces_have_their_own_files() {
	need_namespaces
	for options in -pf -pfn; do
		# shellcheck disable=SC2016,SC2086
		unshare -rpf --mount-proc "$fallowctl" $profile -o stacks sh -c \
			'for _ in 1 2; do echo early | unshare $1 "$0"; done; exec env -i true' "$serving" $options >/dev/null
		[ "$(grep -l leak_early stacks.* | wc -l)" -ge 2 ] || fail "one has replaced the other: $(ls)"
		[ ! -e stacks ] || fail "one has taken the command's file"
		rm stacks.*
	done
}

process_in_another_network_namespace_leaves_one() {
	need_namespaces
	! is_in_container || skip 'the machine is a container'
	watch profiled unshare -rn "$victim"
	assert_hoards 1 stacks
}

process_with_a_limit_on_file_size_leaves_one() {
	watch profiled prlimit --fsize="$MIB" "$victim"
	assert_hoards 1 stacks
	run profiled prlimit --fsize=0 env -i true
	assert_ended 0 ''
}

children_of_any_kind_of_fork_leave_one() {
	for scene in raw handler unprivileged; do
		watch profiled "$victim" "$scene"
		assert_hoards 1 stacks.*
	done
}

crowd_that_outnumbers_the_watchers_descriptors_leaves_one_each() {
	# shellcheck disable=SC2086
	watch prlimit --nofile=128 "$fallowctl" $profile -o stacks "$victim" crowd 300
	assert_eq '' "$messages"
	assert_hoards 300 stacks.*
}

has_lines() {
	gzip -dc <"$1" | grep -aqF victim.c
}

crowd_that_waits_to_be_saved_gets_no_lines() {
	watch "$fallowctl" profile -o alone "$victim"
	has_lines alone || fail 'a lone profile has no lines'
	# shellcheck disable=SC2016 # The first victim's file is a pipe, which holds the watcher up.
	watch "$fallowctl" profile -o profile sh -c \
		'sh -c "mkfifo profile.\$\$; ln -s profile.\$\$ pipe; exec $0"; "$0" crowd 100; cat pipe >/dev/null; rm "$(readlink pipe)"' "$victim"
	without=0
	for file in profile.*; do
		gzip -dc <"$file" | grep -aq hoard || continue
		has_lines "$file" || without=$((without + 1))
	done
	[ "$without" -gt 0 ] || fail 'all have lines'
	[ "$without" -lt 100 ] || fail 'none has lines'
}

watcher_that_is_held_up_refuses_mirrors_and_keeps_nobody_waiting() {
	# shellcheck disable=SC2016 # As above.
	watch profiled sh -c \
		'sh -c "mkfifo stacks.\$\$; ln -s stacks.\$\$ pipe; exec $0"; unset LD_PRELOAD
		i=0; while [ $((i += 1)) -le 2500 ]; do (exec true); done; cat pipe >held' "$victim"
	assert_match '*processes start faster than profiles can be saved*' "$messages"
	assert_hoards 1 held
}

mirror_that_finds_no_watcher_is_given_up() {
	FALLOW_PROFILE=$PWD/profile FALLOW_PROFILE_PID=1 FALLOW_PROFILE_KEY=1 LD_PRELOAD=$preload cat /proc/self/maps >maps
	assert_no_match '*memfd:fallow-profile*' "$(cat maps)"
}

exec_discards_the_profile() {
	echo previous >stacks
	for call in execl:inherited execle:given execlp:inherited execv:inherited execve:given \
		execveat:given execvp:inherited execvpe:given fexecve:given syscall:given long:given; do
		watch profiled "$victim" "${call%:*}" /bin/sh
		assert_match "${call%:*} ${call#*:}*" "$messages"
		assert_eq previous "$(cat stacks*)"
	done
	export UNPRIVILEGED=1
	watch profiled "$victim" execv /bin/sh
	assert_eq previous "$(cat stacks*)"
}

exec_that_fails_or_is_a_childs_does_not() {
	watch profiled "$victim" execl /bin/no-such-shell
	assert_match 'victim: execl: No such file or directory*' "$messages"
	assert_hoards 1 stacks
	watch profiled "$victim" vfork
	assert_hoards 1 stacks
}

exec_waits_for_no_other_thread() {
	profiled "$victim" parked
}

exec_reaches_the_same_function_of_a_later_preload() {
	need cc
	compile later.so 'int execl(const char *path, const char *first, ...) { return puts(first), exit(0), 0; }' -shared -fPIC
	assert_eq sh "$(LD_PRELOAD="$preload $PWD/later.so" "$victim" execl /bin/sh)"
}

output_of_a_killed_command_ends_only_once_theirs_are_saved() {
	# shellcheck disable=SC2016
	watch profiled sh -c '"$0"; "$0"; "$0"; exec "$0"' "$victim"
	assert_hoards 4 stacks*
}

standard_output_gets_that_of_a_killed_command_alone() {
	# shellcheck disable=SC2016,SC2086
	"$fallowctl" $profile -o - sh -c '"$0"; exec "$0"' "$victim" 2>/dev/null | cat >stacks
	assert_eq stacks "$(ls)"
	assert_hoards 1 stacks
}

mirror_with_the_wrong_key_is_refused() {
	start_waiting_command
	outsider $((key ^ 65536))
	refused=$outsider
	outsider "$key"
	until [ -e "stacks.$outsider" ]; do sleep 0.05; done
	[ ! -e "stacks.$refused" ] || fail 'it was let in'
	finish
}

silent_callers_keep_nobody_out_and_the_socket_goes_with_the_watcher() {
	start_waiting_command
	is_in_container || [ -S "$post" ] || fail "there is no $post"
	python3 -c 'import socket, sys, time
callers = [socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) for _ in range(500)]
for caller in callers:
    caller.connect(("\0" + sys.argv[1]).ljust(108, "\0"))
open("calling", "w").close()
time.sleep(600)' "$post" 8>&- &
	callers=$!
	until [ -e calling ]; do sleep 0.05; done
	outsider "$key"
	until [ -e "stacks.$outsider" ]; do sleep 0.05; done
	kill "$callers"
	finish
	while [ -e "$post" ]; do sleep 0.05; done
}

socket_of_a_killed_watcher_is_removed_by_the_next() {
	! is_in_container || skip 'the machine is a container'
	left=/tmp/fallow-profile-$$-left
	python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET).bind(sys.argv[1])' "$left"
	start_waiting_command
	touch -c -d '1 hour ago' "$left" "$post"
	watch profiled true
	[ ! -e "$left" ] || fail 'it is still there'
	[ -S "$post" ] || fail "a live watcher's has gone"
	finish
}

entry_script_of_a_container_keeps_the_profile_of_its_killed_child() {
	need_namespaces
	for options in '-rpf --mount-proc' -rpf; do
		# shellcheck disable=SC2016,SC2086
		unshare $options "$fallowctl" $profile -o stacks sh -c '"$0"; :' "$victim" 2>/dev/null
		assert_eq 2 "$(find . -name 'stacks*' | wc -l)"
		assert_hoards 1 stacks.*
	done
}

daemon_that_the_end_of_its_container_kills_leaves_one() {
	need_namespaces
	mkfifo answers
	# shellcheck disable=SC2016,SC2086
	unshare -rpf --mount-proc "$fallowctl" $profile -o stacks sh -c \
		'{ echo early; sleep 600; } | "$0" >answers & { read -r _; read -r _; } <answers' "$serving"
	cat stacks.* >all
	assert_near $((64 * MIB)) "$(live leak_early all)"
}

# The command is the namespace's first process, and so takes the watcher with it.
container_that_is_killed_whole_leaves_an_interim_one() {
	need_namespaces
	# shellcheck disable=SC2016,SC2086
	start unshare -rpf --mount-proc --kill-child "$fallowctl" $profile -o stacks \
		sh -c 'echo; exec "$0" >/dev/null' "$serving"
	echo early >&8
	until [ -e stacks ] && [ "$(live leak_early)" -gt $((50 * MIB)) ]; do sleep 0.05; done
	echo late >&8
	until [ "$(live leak_late)" -gt $((40 * MIB)) ]; do sleep 0.05; done
	kill -s KILL "$pid"
	wait "$pid" 2>/dev/null || :
	assert_near $((64 * MIB)) "$(live leak_early)"
}

command_of_a_container_replaces_an_earlier_file_even_with_no_samples() {
	need_namespaces
	echo previous >profile
	start unshare -rpf --mount-proc --kill-child "$fallowctl" profile --interval 1G -o profile sh -c 'echo; read -r _'
	until gzip -t <profile 2>/dev/null; do sleep 0.05; done
	kill -s KILL "$pid"
}

# The watcher's renaming is held up until the process has written its own.
save_that_overtakes_a_process_is_made_good() {
	need strace
	mkfifo to
	# shellcheck disable=SC2086
	strace -f -o calls -e trace=/^renameat -e inject=/^renameat:delay_enter=2s:when=2 \
		"$fallowctl" $profile --every 10ms -o stacks "$serving" <to >/dev/null &
	pid=$!
	exec 8>to
	until [ -e stacks ]; do sleep 0.05; done
	until [ -n "$(find . -name '.fallow-*')" ]; do sleep 0.05; done
	echo early >&8
	finish
	assert_near $((64 * MIB)) "$(live leak_early)"
}

ktap_main \
	filter_that_allows_mirrors_gets_them \
	filter_that_kills_for_a_mirror_is_not_provoked \
	command_without_a_mirror_leaves_an_early_copy \
	process_in_another_pid_namespace_leaves_one \
	processes_with_one_id_in_different_namespaces_have_their_own_files \
	process_in_another_network_namespace_leaves_one \
	process_with_a_limit_on_file_size_leaves_one \
	children_of_any_kind_of_fork_leave_one \
	crowd_that_outnumbers_the_watchers_descriptors_leaves_one_each \
	crowd_that_waits_to_be_saved_gets_no_lines \
	watcher_that_is_held_up_refuses_mirrors_and_keeps_nobody_waiting \
	mirror_that_finds_no_watcher_is_given_up \
	exec_discards_the_profile \
	exec_that_fails_or_is_a_childs_does_not \
	exec_waits_for_no_other_thread \
	exec_reaches_the_same_function_of_a_later_preload \
	output_of_a_killed_command_ends_only_once_theirs_are_saved \
	standard_output_gets_that_of_a_killed_command_alone \
	mirror_with_the_wrong_key_is_refused \
	silent_callers_keep_nobody_out_and_the_socket_goes_with_the_watcher \
	socket_of_a_killed_watcher_is_removed_by_the_next \
	entry_script_of_a_container_keeps_the_profile_of_its_killed_child \
	daemon_that_the_end_of_its_container_kills_leaves_one \
	container_that_is_killed_whole_leaves_an_interim_one \
	command_of_a_container_replaces_an_earlier_file_even_with_no_samples \
	save_that_overtakes_a_process_is_made_good
