#!/bin/sh
# SPDX-License-Identifier: MIT
# Heap dumps.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/common.sh"

planted='Planted-element-cell:1000 Planted-weak-row:1000 cell-element-cell:2000'
row='row-element-Planted:1000'

census() {
	python3 "$SELFTEST_SOURCE/selftests/tools/census.py" "$1"
}

dump_has_the_graph_and_no_garbage() {
	for scene in dump dump-snapshot; do
		FALLOW_VERIFY=1 "$objects" "$scene" heap
		assert_eq "0 unreached $planted $row" "$(census heap)"
	done
	grep -qF '"Planted \"<b>\"\u000a\ufffd"' heap
}

shared_heaps_dump_has_its_local_heaps() {
	"$objects" dump-shared heap
	assert_eq "0 unreached $planted holder-element-row:1 $row" "$(census heap)"
}

dump_takes_little_memory_and_may_go_to_a_pipe() {
	mkfifo pipe
	wc -c <pipe >bytes &
	# What a pager made ready meanwhile would be charged to the dump.
	run env FALLOW_PAGER=off "$objects" dump-large pipe
	wait
	[ "$(cat bytes)" -gt $((64 * MIB)) ] || fail "only $(cat bytes) bytes"
	[ "$out" -lt 4096 ] || fail "the peak rose by $out KiB"
}

heap_is_dumped_once_as_it_runs_out() {
	run env FALLOW_HEAP_DUMP=heap "$objects" exhaust
	assert_ended 0 "fallow: a heap has run out of memory, and is dumped in $(pwd -P)/heap"
	assert_near $((2 * MIB / 32)) "$(census heap | sed 's/0 unreached Planted-element-Planted://')"
	survivors=$out
	run env FALLOW_HEAP_DUMP=absent/heap "$objects" exhaust
	assert_ended 0 'fallow: FALLOW_HEAP_DUMP: cannot write *heap: No such file or directory'
	assert_eq "$survivors" "$out"
}

failure_is_reported_and_leaves_the_old_file() {
	run "$objects" dump /dev/full
	assert_ended 1 'objects: cannot write /dev/full: No space left on device'
	echo old >heap
	trap '' XFSZ
	run prlimit --fsize=4096 "$objects" dump heap
	assert_ended 1 'objects: cannot write heap: File too large'
	assert_eq 'old heap' "$(cat heap) $(ls -A)"
}

ktap_main \
	dump_has_the_graph_and_no_garbage \
	shared_heaps_dump_has_its_local_heaps \
	dump_takes_little_memory_and_may_go_to_a_pipe \
	heap_is_dumped_once_as_it_runs_out \
	failure_is_reported_and_leaves_the_old_file
