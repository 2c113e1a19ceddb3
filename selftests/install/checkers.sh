#!/bin/sh
# SPDX-License-Identifier: MIT
# The sanitizers and Valgrind find a program's mistakes with the library as it is installed, and nothing else.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

build() {
	need pkg-config
	install_here
	# shellcheck disable=SC2046 # A list of flags.
	"${compiler:-cc}" -O1 -g -pthread "$@" -o checked "$SELFTEST_SOURCE/selftests/install/programs/checked.c" \
		-Wl,-rpath,"$PWD/prefix/lib" $(pkg-config --cflags --libs fallow)
}

assert_silent() {
	run "$@"
	assert_eq '0 ' "$status $out$err"
}

address_sanitizer() {
	build -fsanitize=address
	assert_silent ./checked
	assert_silent env ASAN_OPTIONS=detect_stack_use_after_return=1 ./checked
	for pair in block-overflow:heap-buffer-overflow freed-block:heap-use-after-free 'block-leak:memory leaks' \
		object-overflow:use-after-poison shrunk-object:use-after-poison dead-object:use-after-poison; do
		run ./checked "${pair%:*}"
		assert_match "${pair%:*}: *ERROR: *${pair#*:}*" "${pair%:*}: $err"
	done
}

leak_sanitizer() {
	build -fsanitize=leak
	assert_silent ./checked
	run ./checked block-leak
	assert_match '*memory leaks*use_blocks*' "$err"
}

thread_sanitizer() {
	build -fsanitize=thread
	assert_silent setarch -R ./checked
}

# Its runtime is part of the program, where gcc's is a library.
clangs_thread_sanitizer() {
	need clang
	compiler=clang
	thread_sanitizer
}

memcheck() {
	need valgrind
	build
	set -- valgrind -q --fair-sched=yes --exit-on-first-error=yes --error-exitcode=9 --leak-check=full ./checked
	assert_silent "$@"
	for mistake in block-overflow freed-block object-overflow shrunk-object dead-object; do
		run "$@" "$mistake"
		assert_match "$mistake: *Invalid read of size 1*(checked.c:*" "$mistake: $err"
	done
}

ktap_main address_sanitizer leak_sanitizer thread_sanitizer clangs_thread_sanitizer memcheck
