#!/bin/sh
# SPDX-License-Identifier: MIT
# The check for cycles among modules passes and fails where it should, on made-up trees.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

# add_file PATH [LINE...]
add_file() {
	file=$1
	shift
	mkdir -p "${file%/*}"
	printf '%s\n' "$@" >"$file"
}

# assert_verdict STATUS MESSAGE
assert_verdict() {
	for source in lib/*/*.c; do
		mkdir -p "build/${source%/*}"
		cc -iquote lib -c -o "build/${source%.c}.o" "$source"
	done
	run "$SELFTEST_SOURCE/tools/scripts/check-cycles.sh" build
	assert_eq "$1" "$status"
	assert_match "$2" "$err"
}

chain_passes() {
	add_file lib/heap/a.h 'void a(void);'
	add_file lib/heap/a.c '#include "heap/a.h"' '#include "heap/b.h"' 'void a(void) { b(); }'
	add_file lib/heap/b.h 'void b(void);'
	add_file lib/heap/b.c '#include "heap/b.h"' 'void b(void) {}'
	assert_verdict 0 ''
}

indirect_includes_fail() {
	add_file lib/heap/a.h
	add_file lib/heap/a.c '#include "heap/b.h"'
	add_file lib/heap/b.h
	add_file lib/heap/b.c '#include "c.h"'
	add_file lib/heap/c.h '#include "heap/a.h"'
	assert_verdict 1 '*loop*lib/heap/c*'
}

calls_through_a_shared_header_fail() {
	add_file lib/heap/all.h 'void a(void);' 'void b(void);'
	add_file lib/heap/a.c '#include "heap/all.h"' 'void a(void) { b(); }'
	add_file lib/heap/b.c '#include "heap/all.h"' 'void b(void) { a(); }'
	assert_verdict 1 '*loop*lib/heap/b*'
}

ktap_main chain_passes indirect_includes_fail calls_through_a_shared_header_fail
