#!/bin/sh
# SPDX-License-Identifier: MIT
# The heap profiler.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/common.sh"

straits=$helpers/straits

every_shape_of_allocation_weighs_what_it_holds() {
	sample "$blocks" shapes
	for site in ';leak_awkward ' ';leak_tiny;leak_inlined ' ';leak_middling ' ';leak_grown ' \
		';leak_trimmed ' ';leak_doubled ' ';leak_nudged ' ';keep_between '; do
		assert_near $((64 * MIB)) "$(live "$site")"
	done
	assert_eq '0 0' "$(live churn) $(live hold_briefly)"
	assert_match '_start;*;main;scene_shapes;leak_awkward [0-9]*' "$(grep leak_awkward stacks)"
}

samples_follow_objects_that_move_and_go_with_those_that_die() {
	for heap in local shared; do
		sample "$objects" samples "$heap"
		assert_near $((64 * MIB)) "$(live ';keep_cells;')"
		assert_eq 0 "$(live drop_cells_later)"
		assert_match 'outer;inner,<script>alert(1)</script>;_start;*' "$(grep keep_cells stacks)"
	done
}

collectors_lists_are_not_blamed_on_the_program() {
	sample "$objects" remembered
	assert_match '*;keep_cells;*' "$(cat stacks)"
	assert_eq 0 "$(live store_in_each)"
}

linked_program_needs_only_the_setting() {
	run env FALLOW_PROFILE=stacks 'FALLOW_PROFILE_FORMAT= Folded' 'FALLOW_PROFILE_INTERVAL=16 kib' \
		"$objects" samples
	assert_ended 0 ''
	assert_near $((64 * MIB)) "$(live ';keep_cells;')"
}

freed_code_keeps_its_name_and_the_hosts_descriptors_are_left_alone() {
	sample "$objects" code
	assert_eq $((32 * MIB)) "$(live 'jitted_loop;allocate_for_code ')"
}

each_process_of_a_server_has_its_own_file() {
	sample "$blocks" workers
	assert_near $((64 * MIB)) "$(live leak_middling)"
	assert_eq 0 "$(live leak_awkward)"
	assert_eq 2 "$(echo "$out" | wc -l)"
	for worker in $out; do
		assert_near $((64 * MIB)) "$(live leak_awkward "stacks.$worker")"
	done
	rm stacks*
	sample -o 'of-%p.txt' "$blocks" workers
	assert_eq 3 "$(find . -name 'of-[0-9]*[0-9].txt' | wc -l)"
}

started_program_does_not_take_the_commands_file() {
	# shellcheck disable=SC2016 # It is for the inner shell.
	sample sh -c 'cd /; "$0" leak; true' "$blocks"
	assert_eq 0 "$(live leak_records)"
	assert_near $((256 * MIB)) "$(live leak_records stacks.[0-9]*)"
}

running_process_is_profiled_on_request() {
	start "$fallowctl" profile -o at-exit --interval 16K "$blocks" wait
	sample_now="$fallowctl profile --format folded --pid $pid -o"
	$sample_now stacks
	assert_near $((256 * MIB)) "$(live ';leak_records ')"
	assert_eq "$(cat stacks)" "$($sample_now /dev/stdout)"
	run $sample_now absent/file
	assert_ended 1 '*cannot write absent/file: No such file or directory'
	run $sample_now /dev/full
	assert_ended 1 '*cannot write /dev/full: No space left on device'
	finish
	gzip -t <at-exit
}

process_that_is_not_sampling_is_told_apart() {
	start "$fallowctl" run "$blocks" wait
	run "$fallowctl" profile -o file --pid "$pid"
	assert_ended 1 "*process $pid is not sampling: start it with FALLOW_PROFILE set*--for"
	finish
	assert_eq '' "$(ls)"
}

unloaded_library_is_named_unless_its_file_has_changed() {
	cp "$helpers/libleaky.so" .
	sample "$blocks" plugin
	assert_eq "$((16 * MIB)) $((32 * MIB))" "$(live ';plugin_start ') $(live ';plugin_leak ')"
	cp libleaky.so other.so
	export REPLACE=1
	sample "$blocks" plugin
	assert_eq "0 $((48 * MIB))" "$(live plugin_leak) $(live ';libleaky.so+0x')"
}

exceptions_and_the_loader_are_safe_and_names_are_demangled() {
	sample --interval 4K "$helpers/unwinding" "$helpers/libleaky.so"
	assert_eq $((8 * MIB)) "$(live ';main;void shop::hoard<long>(unsigned long) ')"
}

# Node's own builds export a zlib whose state is laid out differently.
host_with_its_own_zlib_gets_a_profile() {
	need node
	run "$fallowctl" profile -o profile node -e 'Buffer.alloc(50 << 20)'
	assert_ended 0 ''
	"$fallowctl" report profile
}

child_adds_no_id_to_a_device() {
	ln -s /dev/null sink
	run env FALLOW_PROFILE=sink FALLOW_PROFILE_PID=1 "$fallowctl" run true
	assert_ended 0 ''
	assert_eq sink "$(echo sink*)"
}

# The pipe closes once the watcher has saved whatever the children left unwritten.
fork_beside_sampling_threads_is_safe() {
	messages=$("$fallowctl" profile -o stacks --format folded --interval 4K "$blocks" forks 2>&1)
	assert_eq '' "$messages"
}

child_has_whole_stacks_though_the_loaders_lock_is_lost() {
	sample "$straits" listing
	assert_eq $((16 * MIB)) "$(live ';main;scene_listing;leak_16_mib ' stacks.[0-9]*)"
	rm stacks*
	sample "$straits" holding
	assert_eq $((16 * MIB)) "$(live ';main;scene_holding;' stacks.[0-9]*)"
}

child_of_a_fork_in_the_middle_of_dlopen_exits_as_it_asked() {
	need cc
	cc -shared -o needed.so -x c /dev/null
	cc -shared -o plugin.so -Wl,--no-as-needed ./needed.so
	rm needed.so
	mkfifo needed.so
	run "$fallowctl" profile -o profile "$straits" loading
	assert_ended 0 '*forked while another thread was loading a library'
}

fork_from_a_handler_that_has_interrupted_a_sample_goes_on_in_both() {
	for scene in forking_handler waiting; do
		sample "$straits" "$scene"
		assert_eq "$((16 * MIB)) $((16 * MIB))" "$(live ';leak_16_mib') $(live ';leak_16_mib' stacks.[0-9]*)"
		rm stacks*
	done
}

# Starting the pager's thread takes more stack, with or without the profiler.
two_kib_of_stack_are_enough_to_allocate_and_to_exit() {
	export FALLOW_PAGER=off
	for scene in cramped cramped_thread; do
		sample "$straits" "$scene"
		assert_eq $((16 * MIB)) "$(live 'work_and_leave;leak_16_mib ')"
	done
}

giving_up_new_privileges_costs_neither_stacks_nor_the_profile() {
	sample "$straits" unprivileged
	assert_eq $((16 * MIB)) "$(live ';main;scene_unprivileged;leak_16_mib ')"
}

new_filter_is_not_provoked_and_callers_are_still_known() {
	start "$fallowctl" profile -o at-exit --interval 16K "$straits" filtered
	"$fallowctl" profile --format folded --pid "$pid" -o stacks
	finish
	assert_eq $((4 * MIB)) "$(live 'scene_filtered ')"
}

stacks_cross_signals_realigned_frames_and_the_c_library() {
	sample "$straits" frames
	assert_match '_start;*;main;*;compare_by_raising;raise_from_a_realigned_frame*;leak_in_handler;leak_16_mib 16777216' \
		"$(grep leak_16_mib stacks)"
}

signal_handler_writes_one_unless_it_has_interrupted_fallow() {
	run "$fallowctl" profile -o stacks "$blocks" interrupt
	assert_ended 0 'fallow: no profile is written: *a signal that interrupted Fallow'
	assert_eq '' "$(ls)"
	sample "$blocks" signal
	assert_near $((64 * MIB)) "$(live leak_middling)"
}

bad_arguments_are_refused_before_the_command_runs() {
	run "$fallowctl" profile touch ran
	assert_ended 2 "*name the profile's file with -o*"
	run "$fallowctl" profile -o file --interval 1 touch ran
	assert_ended 2 "*--interval takes a size from 4K to 1G, not '1'*"
	run "$fallowctl" profile -o file --format svg touch ran
	assert_ended 2 "*--format takes pprof or folded, not 'svg'*"
	run "$fallowctl" profile -o file --pid 1 touch ran
	assert_ended 2 '*either a command to run or a process*'
	run "$fallowctl" profile -o absent/file touch ran
	assert_ended 1 '*cannot write absent/file: No such file or directory'
	assert_eq '' "$(ls)"
	run "$fallowctl" profile -o file false
	assert_ended 1 ''
}

ktap_main \
	every_shape_of_allocation_weighs_what_it_holds \
	samples_follow_objects_that_move_and_go_with_those_that_die \
	collectors_lists_are_not_blamed_on_the_program \
	linked_program_needs_only_the_setting \
	freed_code_keeps_its_name_and_the_hosts_descriptors_are_left_alone \
	each_process_of_a_server_has_its_own_file \
	started_program_does_not_take_the_commands_file \
	running_process_is_profiled_on_request \
	process_that_is_not_sampling_is_told_apart \
	unloaded_library_is_named_unless_its_file_has_changed \
	exceptions_and_the_loader_are_safe_and_names_are_demangled \
	host_with_its_own_zlib_gets_a_profile \
	fork_beside_sampling_threads_is_safe \
	child_has_whole_stacks_though_the_loaders_lock_is_lost \
	fork_from_a_handler_that_has_interrupted_a_sample_goes_on_in_both \
	child_of_a_fork_in_the_middle_of_dlopen_exits_as_it_asked \
	two_kib_of_stack_are_enough_to_allocate_and_to_exit \
	giving_up_new_privileges_costs_neither_stacks_nor_the_profile \
	new_filter_is_not_provoked_and_callers_are_still_known \
	stacks_cross_signals_realigned_frames_and_the_c_library \
	child_adds_no_id_to_a_device \
	signal_handler_writes_one_unless_it_has_interrupted_fallow \
	bad_arguments_are_refused_before_the_command_runs
