#!/bin/sh
# SPDX-License-Identifier: MIT
# A real perf report names generated code.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

auto=0 mprotect=2 dual=3

# record FORMAT MODE [child]
record() {
	need perf
	export HOME="$PWD"
	perf record -q -N -B --no-bpf-event -e cpu-clock:u -o probe.data true 2>/dev/null ||
		skip 'this user may not run perf record'
	pids=$(FALLOW_PERF=$1 perf record -q -N --no-bpf-event -k mono -e cpu-clock:u -o perf.data \
		"$SELFTEST_BUILD/selftests/code/helpers/spin" "$2" ${3:+"$3"})
}

assert_named_first() {
	top=$(perf report -i "$1" --stdio --sort symbol 2>/dev/null | grep -v '^#' | grep -m 1 .)
	for pid in $pids; do rm -f "/tmp/perf-$pid.map"; done
	assert_match '* lisp::count-down*' "$top"
}

map_names_code_in_every_mode() {
	for mode in $auto $mprotect $dual; do
		record map "$mode"
		assert_named_first perf.data
	done
}

map_names_the_code_of_a_forked_child() {
	for mode in $auto $dual; do
		record map "$mode" child
		assert_named_first perf.data
	done
}

jitdump_names_code_in_every_mode() {
	for mode in $auto $mprotect $dual; do
		record jitdump "$mode"
		perf inject --jit -i perf.data -o named.data
		assert_named_first named.data
	done
}

ktap_main map_names_code_in_every_mode map_names_the_code_of_a_forked_child \
	jitdump_names_code_in_every_mode
