#!/bin/sh
# SPDX-License-Identifier: MIT
# The example Lisp builds against the installed library, and runs its programs alike in every way.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

example=$SELFTEST_SOURCE/Documentation/examples/lisp

# One build serves all the tests.
build() {
	need pkg-config
	lisp=$ktap_directory/lisp
	[ ! -x "$lisp" ] || return 0
	(
		cd "$ktap_directory"
		install_here
		# shellcheck disable=SC2046 # A list of flags.
		cc -O2 -Wall -Wextra -Werror -o lisp "$example"/*.c -Wl,-rpath,"$PWD/prefix/lib" \
			$(pkg-config --cflags --libs fallow)
	)
}

# assert_outputs [OPTION]: from source, and then from a snapshot.
assert_outputs() {
	build
	for program in "$example"/programs/*.lisp; do
		expected="0 $(cat "${program%.*}.out")"
		run "$lisp" --limit 16 "$@" "$program"
		assert_eq "$expected" "$status $out$err"
		"$lisp" --save image "$@" "$program"
		run "$lisp" --limit 16 --image image "$@"
		assert_eq "$expected" "$status $out$err"
	done
}

programs_run_interpreted() {
	assert_outputs --no-jit
}

programs_run_compiled() {
	assert_outputs
}

programs_run_interpreted_under_stress() {
	export FALLOW_STRESS=101
	assert_outputs --no-jit
}

programs_run_compiled_under_stress() {
	export FALLOW_STRESS=97
	assert_outputs
}

programs_keep_the_rules() {
	export FALLOW_VERIFY=on FALLOW_STRESS=1009
	assert_outputs
}

hot_functions_are_compiled_unless_that_is_turned_off() {
	build
	[ "$(uname -m)" = x86_64 ] || skip 'the JIT is for x86-64'
	FALLOW_PERF=jitdump "$lisp" --no-jit "$example/programs/compiled.lisp"
	assert_eq '' "$(ls)"
	FALLOW_PERF=jitdump "$lisp" "$example/programs/compiled.lisp"
	grep -q lisp:greeting jit-*.dump
	grep -q lisp:survivor jit-*.dump
}

mistakes_are_errors() {
	build
	for pair in '(car 1)|expected a pair' '(if|ends inside' '(let (1) 2)|lacks one of' \
		'(define c (coroutine car))|not among the native addresses'; do
		echo "${pair%|*}" >program
		run "$lisp" --save image program
		assert_match "1 error: *${pair#*|}*" "$status $err"
	done
	run "$lisp" --image program
	assert_match '1 error: program: it is not a snapshot' "$status $err"
}

ktap_main programs_run_interpreted programs_run_compiled programs_run_interpreted_under_stress \
	programs_run_compiled_under_stress programs_keep_the_rules \
	hot_functions_are_compiled_unless_that_is_turned_off mistakes_are_errors
