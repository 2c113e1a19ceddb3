#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl stat.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/common.sh"

pool=$helpers/pool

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
	assert_match '*mode *off: *PSS *2?? MiB*fragmentation *size class*  1024 *262 MiB*node*' "$out"
	assert_no_match "*$(printf '\033')*" "$out"
	"$fallowctl" stat --openmetrics "$pid" >metrics
	labels="pid=\"$pid\",command=\"blocks\""
	grep -Fx "fallow_size_class_live_bytes{$labels,size_class=\"1024\"} $(json reading \
		'j["size_classes"]["1024"]["live_bytes"]')" metrics
	grep -x "fallow_pause_seconds_total{$labels} 0.0*" metrics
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
	run as_nobody build/fallowctl stat --tree "$pid"
	assert_ended 1 "*reading process $pid takes the right to debug it*"
	assert_match '*- *blocks (cannot be read)*' "$out"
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
	run "$fallowctl" stat --tree "$pid"
	assert_ended 1 '*none of these processes is running Fallow'
	finish
	run "$fallowctl" stat "$pid"
	assert_ended 1 "*there is no process $pid"
	run "$fallowctl" stat self
	assert_ended 2 "*'self' is not a process's id*"
}

library_that_has_been_replaced_is_read_from_memory() {
	copy_build build
	start build/fallowctl run --pager off "$pool" alone
	rm build/libfallow.so.0 build/libfallow-malloc.so
	echo other >'build/libfallow.so.0 (deleted)'
	assert_match '*mode *off: FALLOW_PAGER is off*' "$("$fallowctl" stat "$pid")"
	finish
}

other_version_is_named() {
	copy_build build
	version=$("$fallowctl" --version | cut -d' ' -f2)
	other=$(echo "$version" | tr 0-9 7)
	sed -i "s/$(echo "$version" | sed 's/\./\\./g')\\x00/$other\\x00/g" build/libfallow.so.0 build/libfallow-malloc.so
	start build/fallowctl run "$blocks" wait
	run "$fallowctl" stat "$pid"
	assert_ended 1 "*process $pid runs Fallow $other, and this is $version: *"
	finish
}

# start_pool COMMAND...: sets workers to the ids of the three that it forks.
start_pool() {
	start "$@"
	workers=$(cat workers)
}

# What the processes hold, in KiB: resident, their share of anonymous pages, and page tables.
charges() {
	for each; do
		cat "/proc/$each/smaps_rollup" "/proc/$each/status"
	done | awk '{ sum[$1] += $2 } END { print sum["Rss:"], sum["Pss_Anon:"], sum["VmPTE:"] }'
}

# expect_no_charge BEFORE AFTER: the kernel may have reclaimed some.
expect_no_charge() {
	echo "$1 $2" | awk '{ exit !($1 > 0 && $4 <= $1 && $5 <= $2 && $6 <= $3) }' ||
		fail "the processes went from $1 KiB to $2"
}

# shellcheck disable=SC2086 # A list of ids.
reading_forked_workers_costs_them_nothing() {
	start_pool "$fallowctl" run --pager off --huge-pages off --return-after off "$pool"
	until grep -q '^State:.S' "/proc/$pid/status"; do
		sleep 0.01
	done
	before=$(charges "$pid" $workers)
	"$fallowctl" stat --json $workers >reading
	expect_no_charge "$before" "$(charges "$pid" $workers)"
	assert_eq 3 "$(json reading 'sum(p["live_bytes"] >= 32 << 20 for p in j["processes"])')"
	finish
}

reading_wakes_no_cold_page_and_passes_over_the_proxy() {
	need_mode faults
	start "$fallowctl" run --pager uffd --cold 1h "$pool" alone
	"$fallowctl" trim "$pid"
	"$fallowctl" stat --json --tree "$pid" >reading
	assert_eq "[($pid, True, 0)]" "$(json reading '[(p["pid"], p["cold_bytes"] > 30 << 20,
		p["cold_restored_bytes"]) for p in j["processes"]]')"
	assert_match '*cold   command*' "$("$fallowctl" stat --tree "$pid")"
	finish
}

code_space_is_counted_while_the_heap_is_cold() {
	need_mode faults
	compile program '#include <stdio.h>
		#include <string.h>
		#include <unistd.h>
		#include <fallow/fallow.h>
		int main(void)
		{
			char bytes[256] = { 0 };

			fallow_code_install(fallow_code_space_create(NULL, NULL), bytes, 256, NULL, NULL);
			for (int i = 0; i < 100000; i++)
				memset(fallow_malloc(300), 1, 300);
			return write(1, "\n", 1) < read(0, bytes, 1);
		}' -I"$SELFTEST_SOURCE/lib/include" "$SELFTEST_BUILD/libfallow.so" -Wl,-rpath,"$SELFTEST_BUILD"
	start "$fallowctl" run --pager uffd --cold 1h ./program
	"$fallowctl" trim "$pid"
	assert_match '*  code  *256 B*' "$("$fallowctl" stat "$pid")"
	finish
}

# The shell does not run Fallow, and the pool also has a zombie and a child that shares its memory.
# shellcheck disable=SC2016 # The inner shell expands them.
tree_counts_shared_memory_once() {
	start_pool sh -c '"$0" run "$1" mixed; exit' "$fallowctl" "$pool"
	"$fallowctl" stat --json --tree "$pid" >reading
	assert_eq "5 [($pid, 'sh', 'process $pid is not running Fallow')]" \
		"$(json reading 'len(j["processes"])') $(json reading \
			'[(p["pid"], p["command"], p["error"]) for p in j["processes"] if "error" in p]')"
	assert_eq 'True True True' "$(json reading '" ".join(map(str, [
		j["total"]["pss_bytes"] == sum(p["pss_bytes"] for p in j["processes"]),
		32 << 20 < j["total"]["pss_bytes"] < 56 << 20, j["total"]["resident_bytes"] > 128 << 20]))')"
	run "$fallowctl" stat --tree "$pid"
	assert_ended 0 ''
	assert_match "process*PSS*$pid * - *sh (not running Fallow)*total *MiB   5 processes" "$out"
	finish
}

# shellcheck disable=SC2086 # A list of ids.
named_process_that_has_gone_does_not_hide_the_others() {
	sh -c : &
	gone=$!
	wait "$gone"
	start_pool "$fallowctl" run "$pool"
	run "$fallowctl" stat "$gone" $workers $workers
	assert_ended 1 "*there is no process $gone"
	assert_match '*total *3 processes' "$out"
	finish
}

# A cgroup is only directories with lists in them, so plain files stand in for one.
cgroup_takes_in_the_groups_below_it() {
	start_pool "$fallowctl" run "$pool"
	mkdir -p group/inner/most group/empty
	sh -c 'echo 0; echo $$' >group/cgroup.procs
	cp workers group/inner/most/cgroup.procs
	: >group/empty/cgroup.procs
	"$fallowctl" stat --json --cgroup group/ >reading
	assert_eq "$(sort -n workers | xargs)" "$(json reading '" ".join(str(p["pid"]) for p in j["processes"])')"
	"$fallowctl" stat --prometheus --cgroup "$PWD/group" "$pid" -o metrics
	assert_eq 4 "$(grep -c '^fallow_up{.*} 1$' metrics)"
	run "$fallowctl" stat --prometheus --cgroup group/empty -o metrics
	assert_ended 1 '*no process was found'
	assert_eq '' "$(grep -v '^#' metrics || :)"
	run "$fallowctl" stat --cgroup no-such.service
	assert_ended 1 '*there is no cgroup no-such.service*'
	finish
}

processes_that_come_and_go_are_no_error() {
	start "$fallowctl" run sh -c 'echo; while [ ! -e enough ]; do (:) & (:); wait; done'
	for _ in $(seq 30); do
		run "$fallowctl" stat --tree "$pid"
		assert_ended 0 ''
	done
	touch enough
	finish
}

name_of_a_process_stays_text() {
	name=$(printf 'a"\\\n\033\377) Z \303\251')
	cp "$pool" "$name"
	start "$fallowctl" run "./$name" alone
	"$fallowctl" stat --prometheus "$pid" | grep -Fx "fallow_up{pid=\"$pid\",command=\"a\\\"\\\\???) Z é\"} 1"
	finish
}

options_that_contradict_are_refused() {
	run "$fallowctl" stat --json --prometheus 1
	assert_ended 2 '*give one of*'
	run "$fallowctl" stat --tree
	assert_ended 2 '*name a process*'
	run "$fallowctl" stat
	assert_ended 2 '*name a process by its id, or a --cgroup*'
}

ktap_main \
	reading_forked_workers_costs_them_nothing \
	reading_wakes_no_cold_page_and_passes_over_the_proxy \
	code_space_is_counted_while_the_heap_is_cold \
	tree_counts_shared_memory_once \
	named_process_that_has_gone_does_not_hide_the_others \
	cgroup_takes_in_the_groups_below_it \
	processes_that_come_and_go_are_no_error \
	name_of_a_process_stays_text \
	options_that_contradict_are_refused \
	process_is_read_in_every_mode_and_leaves_nothing_behind \
	stopped_process_and_one_without_its_main_thread_are_read \
	static_stripped_program_is_read \
	text_and_metrics_have_the_same_figures \
	watch_goes_on_until_the_process_exits \
	only_its_own_user_and_root_may_look \
	other_processes_are_named_for_what_they_are \
	library_that_has_been_replaced_is_read_from_memory \
	other_version_is_named
