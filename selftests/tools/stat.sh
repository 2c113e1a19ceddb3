#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl stat.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/common.sh"

# Its blocks of 1,000 bytes have the class of 1,024.
held=$((256 * MIB * 1024 / 1000))

expect_the_leak() {
	"$@" stat --json "$pid" >reading
	assert_near "$held" "$(json reading 'j["size_classes"]["1024"]["live_bytes"]')"
	assert_near "$held" "$(json reading 'j["spaces"]["malloc"]["resident_bytes"]')"
}

process_is_read_in_every_mode_and_leaves_nothing_behind() {
	for mode in thread off; do
		start "$fallowctl" run --pager "$mode" "$blocks" wait
		while "$fallowctl" stat --json "$pid" | grep -q 'the pager is starting'; do
			sleep 0.01
		done
		expect_the_leak "$fallowctl"
		assert_eq "$mode FALLOW_PAGER is $mode" \
			"$(json reading 'j["pager_mode"] + " " + j["pager_reason"]')"
		assert_eq True "$(json reading 'j["fragmentation"] < 0.2')"
		assert_eq 3 "$(find "/proc/$pid/fd/" -name '[0-2]' | wc -l)"
		assert_eq '' "$(find "/proc/$pid/fd/" -lname 'socket:*' -o -lname '/memfd:*')"
		finish
	done
}

stopped_process_and_one_without_its_main_thread_are_read() {
	start "$fallowctl" run "$blocks" headless
	kill -STOP "$pid"
	expect_the_leak "$fallowctl"
	kill -CONT "$pid"
	finish
}

static_stripped_program_is_read() {
	compile program '#include <stdio.h>
		#include <fallow/malloc.h>
		int main(void) { fallow_malloc(5 << 20); puts(""); fflush(stdout); return !getchar(); }' \
		-I"$SELFTEST_SOURCE/lib/include" -s -static "$SELFTEST_BUILD/libfallow.a" ||
		skip 'this build cannot be linked statically'
	start ./program
	"$fallowctl" stat "$pid" --json >reading
	assert_eq $((5 * MIB)) "$(json reading 'j["size_classes"]["large"]["live_bytes"]')"
	finish
}

text_and_metrics_have_the_same_figures() {
	start "$fallowctl" run --pager off "$blocks" wait
	expect_the_leak "$fallowctl"
	run "$fallowctl" stat "$pid"
	assert_match '*mode *off: *fragmentation *size class*  1024 *262 MiB*node*' "$out"
	assert_no_match "*$(printf '\033')*" "$out"
	"$fallowctl" stat --openmetrics "$pid" >metrics
	grep -Fx "fallow_size_class_live_bytes{size_class=\"1024\"} $(json reading \
		'j["size_classes"]["1024"]["live_bytes"]')" metrics
	grep -x 'fallow_pause_seconds_total 0.0*' metrics
	assert_eq '# EOF' "$(tail -n 1 metrics)"
	assert_eq '' "$(grep TYPE metrics | sort | uniq -d)"
	finish
}

watch_goes_on_until_the_process_exits() {
	start "$fallowctl" run "$blocks" wait
	mkfifo readings
	"$fallowctl" stat --json --interval 10MS "$pid" >readings 8>&- &
	watcher=$!
	{
		read -r first && read -r second
		finish
		cat >/dev/null
	} <readings
	assert_match "{\"pid\": $pid, *} {\"pid\": $pid, *}" "$first $second"
	wait "$watcher"
}

only_its_own_user_and_root_may_look() {
	need_root
	copy_build build
	cp "$blocks" .
	start "$fallowctl" run ./blocks wait
	run as_nobody build/fallowctl stat "$pid"
	assert_ended 1 "*reading process $pid takes the right to debug it*"
	finish
	start setpriv --reuid 65534 --regid 65534 --clear-groups build/fallowctl run ./blocks wait
	expect_the_leak "$fallowctl"
	[ "$(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null || echo 0)" != 0 ] ||
		expect_the_leak as_nobody build/fallowctl
	finish
}

other_processes_are_named_for_what_they_are() {
	start "$blocks" wait
	run "$fallowctl" stat "$pid"
	assert_ended 1 "*process $pid is not running Fallow"
	finish
	run "$fallowctl" stat "$pid"
	assert_ended 1 "*there is no process $pid"
	run "$fallowctl" stat self
	assert_ended 2 "*'self' is not a process's id*"
}

other_version_is_named() {
	copy_build build
	version=$("$fallowctl" --version | cut -d' ' -f2)
	other=$(echo "$version" | tr 0-9 7)
	sed -i "s/$(echo "$version" | sed 's/\./\\./g')\\x00/$other\\x00/g" build/libfallow.so.0
	start build/fallowctl run "$blocks" wait
	run "$fallowctl" stat "$pid"
	assert_ended 1 "*process $pid runs Fallow $other, and this is $version: *"
	finish
}

ktap_main \
	process_is_read_in_every_mode_and_leaves_nothing_behind \
	stopped_process_and_one_without_its_main_thread_are_read \
	static_stripped_program_is_read \
	text_and_metrics_have_the_same_figures \
	watch_goes_on_until_the_process_exits \
	only_its_own_user_and_root_may_look \
	other_processes_are_named_for_what_they_are \
	other_version_is_named
