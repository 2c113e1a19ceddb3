#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl run preloads Fallow and gets out of the way.
# shellcheck source=selftests/fallowctl/common.sh disable=SC2016 # Inner shells expand them.
. "$(dirname "$0")/common.sh"

command_and_its_children_are_on_fallow() {
	run "$fallowctl" run -- "$server"
	assert_ended 0 ''
	assert_eq libfallow-malloc.so "$out"
	assert_eq libfallow-malloc.so "$("$fallowctl" run sh -c 'cd / && "$0"' "$server")"
}

command_keeps_its_arguments_input_pid_and_status() {
	assert_eq '[--help][a b][]' "$("$fallowctl" run printf '[%s]' --help 'a b' '')"
	assert_eq typed "$(echo typed | "$fallowctl" run cat)"
	assert_eq 1 "$(sh -c 'echo $$; exec "$0" run sh -c "echo \$\$"' "$fallowctl" | uniq -d | wc -l)"
	run "$fallowctl" run sh -c 'exit 42'
	assert_ended 42 ''
}

existing_preload_is_kept_behind_fallow() {
	assert_eq 'libfallow-malloc.so libm.so.6' "$(LD_PRELOAD=libm.so.6 preloads_under "$fallowctl" run)"
}

nested_runs_preload_once() {
	assert_eq libfallow-malloc.so "$(preloads_under "$fallowctl" run "$fallowctl" run)"
	assert_eq libfallow-malloc.so "$(LD_PRELOAD=$preload preloads_under "$fallowctl" run)"
}

options_set_the_settings() {
	run "$fallowctl" run --pager thread --limit 1G --return-after 5s --huge-pages off \
		--stats stats.json printenv FALLOW_PAGER FALLOW_LIMIT FALLOW_RETURN_AFTER \
		FALLOW_HUGE_PAGES FALLOW_STATS
	assert_ended 0 ''
	assert_eq 'thread 1G 5s off stats.json' "$(echo "$out" | xargs)"
}

words_for_off_override_the_environment() {
	for word in 0 off No FALSE "$(printf ' none\r')"; do
		run env FALLOW_LIMIT=1M FALLOW_STATS=stats "$fallowctl" run --pager "$word" \
			--limit "$word" --cold "$word" --cold-dir "$word" --huge-pages "$word" \
			--return-after "$word" --stats "$word" dd if=/dev/zero of=/dev/null bs=32M \
			count=1 status=none
		assert_ended 0 ''
		assert_eq '' "$(ls)"
	done
}

file_called_off_is_reached_by_its_directory() {
	"$fallowctl" run --stats "$(printf ' ./off \r')" "$server"
	assert_eq off "$(ls)"
	mkdir 100%
	for directory in . 100%; do
		(cd "$directory" && "$fallowctl" profile -o "$(printf ' none\r')" "$server")
		gzip -t <"$directory/none"
	done
}

stats_come_from_the_command_alone() {
	FALLOW_STATS=stats.%p "$fallowctl" run "$server"
	FALLOW_STATS=stats.%p "$fallowctl" doctor
	set -- stats.*
	assert_eq 1 $#
	assert_match '*"live_bytes"*' "$(cat "$1")"
}

missing_command_exits_with_127() {
	script orphan '#!/no/such/interpreter'
	for command in no-such-command ./no-such-command '' ./orphan; do
		run "$fallowctl" run "$command"
		assert_ended 127 "fallowctl run: cannot run $command: No such file or directory"
	done
}

unexecutable_command_exits_with_126() {
	touch plain
	mkfifo -m 755 fifo
	for command in ./plain ./fifo /; do
		run "$fallowctl" run "$command"
		assert_ended 126 "fallowctl run: cannot run $command: Permission denied"
	done
}

path_is_searched_past_what_cannot_run() {
	mkdir first second
	touch first/tool
	script second/tool '#!/bin/sh' 'echo second'
	assert_eq second "$(PATH=$PWD/first:$PWD/second "$fallowctl" run tool)"
	assert_eq second "$(cd second && PATH=/nowhere: "$fallowctl" run tool)"
}

script_without_an_interpreter_goes_to_the_shell() {
	script bare 'echo ran'
	assert_eq ran "$("$fallowctl" run ./bare)"
}

script_that_interprets_itself_is_not_followed_for_ever() {
	script loop "#!$PWD/loop"
	run "$fallowctl" run ./loop
	assert_ended 126 '*Too many levels of symbolic links'
}

library_is_found_through_a_link_to_fallowctl() {
	ln -s "$fallowctl" link
	assert_eq libfallow-malloc.so "$(./link run "$server")"
}

stray_preload_does_not_mislead_it() {
	cp "$preload" .
	run env LD_PRELOAD="$PWD/libfallow-malloc.so" "$fallowctl" run --gc printenv LD_PRELOAD
	assert_ended 0 ''
	assert_no_match "*$PWD*" "$out"
}

directory_with_a_space_works() {
	copy_build 'a b'
	run 'a b/fallowctl' run sh -c 'cd / && "$0"' "$server"
	assert_ended 0 ''
	assert_eq libfallow-malloc.so "$out"
}

directory_with_a_colon_is_refused() {
	copy_build a:b
	run a:b/fallowctl run true
	assert_ended 125 '*cannot preload */a:b/libfallow-malloc.so: *colon'
}

missing_library_is_named() {
	copy_build copy
	rm copy/libfallow-malloc.so
	run copy/fallowctl run true
	assert_ended 125 '*cannot preload */copy/libfallow-malloc.so: No such file or directory'
}

ktap_main \
	command_and_its_children_are_on_fallow \
	command_keeps_its_arguments_input_pid_and_status \
	existing_preload_is_kept_behind_fallow \
	nested_runs_preload_once \
	options_set_the_settings \
	words_for_off_override_the_environment \
	file_called_off_is_reached_by_its_directory \
	stats_come_from_the_command_alone \
	missing_command_exits_with_127 \
	unexecutable_command_exits_with_126 \
	path_is_searched_past_what_cannot_run \
	script_without_an_interpreter_goes_to_the_shell \
	script_that_interprets_itself_is_not_followed_for_ever \
	library_is_found_through_a_link_to_fallowctl \
	stray_preload_does_not_mislead_it \
	directory_with_a_space_works \
	directory_with_a_colon_is_refused \
	missing_library_is_named
