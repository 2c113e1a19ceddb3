#!/bin/sh
# SPDX-License-Identifier: MIT
# Profiling a service: on demand, through generated code, and when a signal ends it.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/common.sh"

serving=$helpers/serving
folded='--format folded --interval 16K'

# serve LAUNCHER...: sets pid. Each answer sets worker.
serve() {
	mkfifo to from
	"$@" "$serving" <to >from &
	pid=$!
	exec 8>to 9<from
	rm to from
	read -r worker <&9
}

ask() {
	for step; do
		echo "$step" >&8
		read -r worker <&9
	done
}

open_window() {
	# shellcheck disable=SC2086 # Several options.
	"$fallowctl" profile --pid "$worker" --for 1h $folded -o stacks "$@" 2>messages 8>&- &
	asker=$!
}

close_window() {
	kill "$asker"
	wait "$asker"
}

# await CONDITION...: the runner's time-out is the limit.
await() {
	until "$@"; do sleep 0.05; done
}

has_most_of() {
	[ -s "$2" ] && [ "$(live "$1" "$2")" -gt $((58 * MIB)) ]
}

# end_by SIGNAL STATUS
end_by() {
	kill -s "$1" "$pid"
	status=0
	wait "$pid" 2>/dev/null || status=$?
	assert_eq "$2" "$status"
}

window_has_what_was_allocated_in_it_and_sampling_ends_with_it() {
	serve "$fallowctl" run
	ask late off
	open_window
	ask on early
	close_window
	assert_eq '' "$(cat messages)"
	assert_near $((64 * MIB)) "$(live ';main;leak_early ')"
	assert_eq 0 "$(live leak_late)"
	ask off
	open_window
	ask on late free
	close_window
	assert_near $((64 * MIB)) "$(live leak_late)"
	assert_eq 0 "$(live leak_early)"
	ask off
	finish
	assert_eq 'messages stacks' "$(echo *)"
}

blocks_that_were_sampled_can_be_resized_and_freed_afterwards() {
	serve "$fallowctl" run
	open_window
	ask on early
	close_window
	ask off free
	finish
}

window_of_a_process_that_is_sampling_leaves_its_own_profile_whole() {
	# shellcheck disable=SC2086
	serve "$fallowctl" profile $folded -o whole
	ask early
	open_window --every 10ms
	await test -e stacks
	ask on late
	close_window
	assert_near $((64 * MIB)) "$(live leak_late)"
	assert_eq 0 "$(live leak_early)"
	finish
	assert_near $((128 * MIB)) "$(live ';leak_' whole)"
}

idle_process_gives_an_empty_profile_and_a_second_asker_is_refused() {
	serve "$fallowctl" run
	run "$fallowctl" profile --pid "$pid" --for ' 10 MS' --format folded -o -
	assert_ended 0 '*took no new memory from Fallow in that time'
	assert_eq '' "$out"
	open_window
	ask on
	run "$fallowctl" profile --pid "$pid" --for 10ms -o other
	assert_ended 1 "*process $pid is being profiled already*"
	close_window
	finish
}

process_without_threads_gives_callers_and_says_why() {
	serve "$fallowctl" run --pager off
	open_window
	ask on early
	close_window
	assert_match "*only the allocator's caller*FALLOW_PAGER=off*" "$(cat messages)"
	assert_near $((64 * MIB)) "$(live 'leak_early ')"
	finish
}

windows_come_and_go_beside_threads_and_forks() {
	serve "$fallowctl" run
	ask threads
	for interval in 4K 1M 16K 4K 1G 4K; do
		"$fallowctl" profile --pid "$pid" --for 50ms --interval "$interval" -o profile 2>/dev/null
	done
	ask early free
	finish
}

process_that_dies_in_a_window_leaves_what_was_last_seen() {
	serve "$fallowctl" run
	open_window --every 10ms
	ask on early
	await has_most_of leak_early stacks
	end_by KILL 137
	wait "$asker"
	assert_match "*process $pid has ended*" "$(cat messages)"
	assert_near $((64 * MIB)) "$(live leak_early)"
}

frames_have_the_names_in_perf_maps_of_the_process_and_its_parent() {
	[ "$(uname -m)" = x86_64 ] || skip 'the code is for x86-64'
	serve "$fallowctl" run
	ask compile fork
	open_window
	ask on generated
	close_window
	finish
	rm "/tmp/perf-$pid.map"
	assert_near $((64 * MIB)) \
		"$(live ';main;call_generated;py::bare:app.py;call_framed;JS:*framed app.js:1;leak_early ')"
}

nodes_functions_are_named() {
	need node
	[ "$(uname -m)" = x86_64 ] || skip 'the code is for x86-64'
	sample node --perf-basic-prof --interpreted-frames-native-stack -e '
		function hoard() { return Buffer.allocUnsafeSlow(32 << 20) }
		function serve() { globalThis.kept = hoard(); console.log(process.pid); process.reallyExit(0) }
		serve()'
	rm "/tmp/perf-$out.map"
	assert_match "_start;*serve \[eval\]*hoard \[eval\]* $((32 * MIB))" "$(grep hoard stacks | sort | tail -n 1)"
}

rust_names_are_demangled() {
	echo rust | sample "$serving"
	assert_eq $((16 * MIB)) "$(live ';main;<shop::cart::Cart>::add ')"
}

default_action_writes_the_profile_before_the_process_ends() {
	for steps in defaults once churn load; do
		serve env FALLOW_PROFILE=stacks FALLOW_PROFILE_FORMAT=folded FALLOW_PROFILE_INTERVAL=16K "$fallowctl" run
		ask early "$steps"
		end_by TERM 143
		assert_near $((64 * MIB)) "$(live leak_early)"
		rm stacks
	done
}

filter_that_arrives_later_gets_the_default_actions_back() {
	serve "$fallowctl" profile -o profile
	ask filter
	end_by TERM 143
}

service_managers_filter_is_not_provoked() {
	serve "$fallowctl" run
	ask managed
	open_window
	ask on early
	close_window
	assert_near $((64 * MIB)) "$(live ';main;leak_early ')"
	finish
}

window_ends_at_an_exec_and_is_not_a_childs() {
	serve "$fallowctl" run
	open_window --every 10ms
	ask on early
	await has_most_of leak_early stacks
	ask exec
	wait "$asker"
	assert_near $((64 * MIB)) "$(live leak_early)"
	open_window
	ask on fork
	"$fallowctl" profile --pid "$worker" --for 10ms -o child 2>/dev/null
	close_window
	finish
}

# A renewal is four writes. The asker spends nearly all of its time just after the last of them.
exec_between_a_renewal_and_a_copy_does_not_empty_the_profile() {
	need strace
	serve "$fallowctl" run
	# shellcheck disable=SC2086 # Several options.
	strace -o calls -P "/proc/$worker/mem" -e inject=pwrite64:delay_exit=300ms:when=4+4 \
		"$fallowctl" profile --pid "$worker" --for 1h --every 10ms $folded -o stacks 2>messages 8>&- &
	asker=$!
	ask on early
	await has_most_of leak_early stacks
	sleep 0.1
	ask exec
	wait "$asker"
	assert_near $((64 * MIB)) "$(live leak_early)"
	finish
}

descriptor_that_the_program_has_reused_is_not_written_to() {
	run "$fallowctl" profile --format folded -o - "$serving" <<-END
		early
		reuse
	END
	assert_ended 1 '*the program has closed /dev/fd/*'
	assert_eq '' "$(cat data)"
}

ruby_dies_of_the_signal_that_it_raises_again() {
	need ruby
	# shellcheck disable=SC2016 # It is Ruby's.
	run "$fallowctl" profile -o profile ruby -e 'Process.kill(:TERM, $$); sleep'
	assert_eq 143 "$status"
	gzip -t <profile
}

ignored_signal_stays_ignored() {
	serve nohup "$fallowctl" profile -o profile
	kill -s HUP "$pid"
	ask early
	finish
}

# Nothing shows when the watcher has made its copy, so the worker is given longer each time.
killed_worker_leaves_a_profile() {
	for pause in 0.3 1 3 9; do
		# shellcheck disable=SC2086
		serve "$fallowctl" profile $folded -o stacks 2>messages
		ask fork early
		sleep "$pause"
		kill -s KILL "$worker"
		wait "$pid"
		sleep "$pause"
		! has_most_of leak_early "stacks.$worker" || return 0
	done
	fail "the worker left nothing: $(cat messages)"
}

# A busy machine may keep the watcher from its copy, so there are many tries.
command_that_is_killed_as_it_starts_leaves_a_profile() {
	for _ in $(seq 100); do
		# shellcheck disable=SC2016,SC2086 # It is for the inner shell. The pipe closes as the watcher is done.
		messages=$("$fallowctl" profile $folded -o stacks sh -c 'sleep 0.04; kill -s KILL $$' 2>&1) || :
		[ ! -e stacks ] || return 0
	done
	fail "it left nothing: $messages"
}

command_that_is_killed_at_once_replaces_the_file() {
	for _ in 1 2 3 4 5; do
		echo previous >profile
		# shellcheck disable=SC2016
		messages=$("$fallowctl" profile -o profile sh -c 'kill -s KILL $$' 2>&1 <&-) || :
		gzip -t <profile || fail "it left nothing: $messages"
	done
}

children_of_a_signal_handler_finish_the_interrupted_sample() {
	serve "$fallowctl" profile --interval 4K -o profile
	ask handlers
	finish
}

has_childs_profile() {
	has_most_of leak_late stacks.*[0-9]
}

child_that_is_born_and_killed_leaves_all_that_it_had() {
	# shellcheck disable=SC2086
	serve "$fallowctl" profile $folded -o stacks
	ask early victim
	await has_childs_profile
	assert_near $((64 * MIB)) "$(live ';leak_late ' stacks.[0-9]*)"
	assert_near $((64 * MIB)) "$(live ';main;leak_early ' stacks.[0-9]*)"
	finish
	assert_eq 0 "$(live leak_late)"
}

# A busy machine may hold the wrapper up until a later copy, so again there are many tries.
wrapper_that_leaves_fallow_as_it_starts_replaces_no_file() {
	kept=0
	for _ in $(seq 100); do
		echo previous >stacks
		# shellcheck disable=SC2086
		messages=$("$fallowctl" profile $folded -o stacks sh -c 'sleep 0.04; exec env -i /bin/true' 2>&1)
		[ "$(cat stacks)$messages" = previous ] || kept=0
		[ $((kept += 1)) -lt 6 ] || return 0
	done
	fail "the file was replaced: $messages"
}

every_keeps_the_latest_until_the_process_writes_its_own() {
	# shellcheck disable=SC2086
	serve "$fallowctl" profile $folded --every 20ms -o stacks
	ask early
	await has_most_of leak_early stacks
	ask late
	await has_most_of leak_late stacks
	finish
}

standard_output_gets_only_the_commands_profile_and_the_options_of_run_apply() {
	# shellcheck disable=SC2016,SC2086 # It is for the inner shell.
	run "$fallowctl" profile $folded -o - --pager off --limit 1G sh -c \
		'echo "$FALLOW_PAGER $FALLOW_LIMIT"; echo late | "$0" >/dev/null; exec "$0" >/dev/null' "$serving" <<-END
			early
		END
	assert_ended 0 'off 1G'
	echo "$out" >stacks
	assert_near $((64 * MIB)) "$(live ';leak_')"
	assert_eq stacks "$(ls)"
}

bad_times_and_mixtures_are_refused() {
	run "$fallowctl" profile -o file --for 1s touch ran
	assert_ended 2 '*--for goes with --pid*'
	run "$fallowctl" profile -o file --pid 1 --for soon
	assert_ended 2 "*--for takes a time*not 'soon'*"
	run "$fallowctl" profile -o file --pid 1 --cold 1s
	assert_ended 2 '*keeps the settings that it was started with*'
	run "$fallowctl" profile -o - --every 1s touch ran
	assert_ended 2 '*--every needs a file that it can replace*'
	assert_eq '' "$(ls)"
}

ktap_main \
	window_has_what_was_allocated_in_it_and_sampling_ends_with_it \
	blocks_that_were_sampled_can_be_resized_and_freed_afterwards \
	window_of_a_process_that_is_sampling_leaves_its_own_profile_whole \
	idle_process_gives_an_empty_profile_and_a_second_asker_is_refused \
	process_without_threads_gives_callers_and_says_why \
	windows_come_and_go_beside_threads_and_forks \
	process_that_dies_in_a_window_leaves_what_was_last_seen \
	frames_have_the_names_in_perf_maps_of_the_process_and_its_parent \
	nodes_functions_are_named \
	rust_names_are_demangled \
	default_action_writes_the_profile_before_the_process_ends \
	filter_that_arrives_later_gets_the_default_actions_back \
	service_managers_filter_is_not_provoked \
	window_ends_at_an_exec_and_is_not_a_childs \
	exec_between_a_renewal_and_a_copy_does_not_empty_the_profile \
	descriptor_that_the_program_has_reused_is_not_written_to \
	ruby_dies_of_the_signal_that_it_raises_again \
	ignored_signal_stays_ignored \
	killed_worker_leaves_a_profile \
	command_that_is_killed_as_it_starts_leaves_a_profile \
	command_that_is_killed_at_once_replaces_the_file \
	child_that_is_born_and_killed_leaves_all_that_it_had \
	children_of_a_signal_handler_finish_the_interrupted_sample \
	wrapper_that_leaves_fallow_as_it_starts_replaces_no_file \
	every_keeps_the_latest_until_the_process_writes_its_own \
	standard_output_gets_only_the_commands_profile_and_the_options_of_run_apply \
	bad_times_and_mixtures_are_refused
