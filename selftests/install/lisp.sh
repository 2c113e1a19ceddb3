#!/bin/sh
# SPDX-License-Identifier: MIT
# The example Lisp builds against the installed library, and runs its programs alike in every way.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

example=$SELFTEST_SOURCE/Documentation/examples/lisp

# compile NAME SOURCES [FLAG]...: one build of each name serves all the tests.
compile() {
	need pkg-config
	lisp=$ktap_directory/$1
	[ ! -x "$lisp" ] || return 0
	(
		sources=$2
		shift 2
		cd "$ktap_directory"
		install_here
		# shellcheck disable=SC2046 # A list of flags.
		cc -Wall -Wextra -Werror "$@" -o "$lisp" "$sources"/*.c -Wl,-rpath,"$PWD/prefix/lib" \
			$(pkg-config --cflags --libs fallow)
	)
}

build() {
	compile lisp "$example" -O2 -g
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

snapshot_is_mapped_in_place() {
	build
	need strace
	"$lisp" --save image "$example/programs/closures.lisp"
	strace -o calls "$lisp" --image image >/dev/null
	grep -q '^mmap(0x200000000000, .* = 0x200000000000$' calls
}

# assert_clean COMMAND...: the checker's own remarks go to files, and an error makes it fail.
assert_clean() {
	for program in "$example"/programs/*.lisp; do
		expected="0 $(cat "${program%.*}.out")"
		run "$@" --limit 4 "$program"
		assert_eq "$expected" "$status $out$err$([ "$status" = 0 ] || cat remarks*)"
	done
	"$@" --save image "$program"
	run "$@" --image image
	assert_eq "$expected" "$status $out$err$([ "$status" = 0 ] || cat remarks*)"
}

# intern() forgets to find its table again after allocating.
plant_stale_pointer() {
	mkdir planted
	cp "$example"/*.[ch] planted
	sed -i '/^\tbuckets = AS(row/d' planted/objects.c
	compile "planted$1" "$PWD/planted" -g "$1"
	export FALLOW_STRESS=1
}

address_sanitizer_finds_only_a_planted_stale_pointer() {
	compile sanitized "$example" -O1 -g -fsanitize=address
	assert_clean env ASAN_OPTIONS=log_path=remarks "$lisp"
	plant_stale_pointer -fsanitize=address
	run "$lisp" "$example/programs/closures.lisp"
	assert_match '*AddressSanitizer: use-after-poison*#0 * in intern *' "$err"
}

valgrind_finds_only_a_planted_stale_pointer() {
	need valgrind
	build
	assert_clean valgrind -q --max-stackframe=262144 --fair-sched=yes --error-exitcode=9 --leak-check=full --log-file=remarks "$lisp"
	plant_stale_pointer -O0
	run valgrind -q --exit-on-first-error=yes --error-exitcode=9 "$lisp" "$example/programs/closures.lisp"
	assert_match '9 *Invalid read of size 8*: intern (objects.c*' "$status $err"
}

ktap_main programs_run_interpreted programs_run_compiled programs_run_interpreted_under_stress \
	programs_run_compiled_under_stress programs_keep_the_rules \
	hot_functions_are_compiled_unless_that_is_turned_off mistakes_are_errors snapshot_is_mapped_in_place \
	address_sanitizer_finds_only_a_planted_stale_pointer valgrind_finds_only_a_planted_stale_pointer
