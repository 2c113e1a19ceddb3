#!/bin/sh
# SPDX-License-Identifier: MIT
# The include-direction check passes and fails where it should, on made-up trees.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

# add_file PATH [HEADER...]
add_file() {
	file=$1
	shift
	mkdir -p "${file%/*}"
	: >"$file"
	for header; do
		echo "#include $header" >>"$file"
	done
}

# assert_verdict STATUS MESSAGE
assert_verdict() {
	for header in lib/include/fallow/api lib/base/lock uffd/pager lib/region/table lib/heap/space \
		lib/malloc/slab tools/bench/suite selftests/harness/harness; do
		[ -e "$header.h" ] || add_file "$header.h"
	done
	run "$SELFTEST_SOURCE/tools/scripts/check-includes.sh"
	assert_eq "$1" "$status"
	assert_match "$2" "$err"
}

own_lower_and_system_headers_pass() {
	add_file lib/malloc/preload/new.c '<stdio.h>' '<fallow/api.h>' '"base/lock.h"' \
		'"uffd/pager.h"' '"region/table.h"' '"malloc/slab.h"'
	add_file selftests/pager/move.c '"tools/bench/suite.h"'
	assert_verdict 0 ''
}

higher_layer_fails() {
	add_file uffd/move.c '"base/lock.h"' '"region/table.h"'
	assert_verdict 1 'uffd/move.c:2: uffd includes lib/region/table.h, *'
}

same_layer_fails() {
	add_file lib/malloc/slab.c '"lib/heap/space.h"'
	assert_verdict 1 'lib/malloc/slab.c:1: lib/malloc includes lib/heap/space.h, *'
}

private_header_in_a_public_one_fails() {
	add_file lib/include/fallow/api.h '<base/lock.h>'
	assert_verdict 1 'lib/include/fallow/api.h:1: *'
}

header_of_the_selftests_fails() {
	add_file tools/bench/main.c '"selftests/harness/harness.h"'
	assert_verdict 1 'tools/bench/main.c:1: *'
}

relative_path_fails() {
	add_file lib/base/lock.c '"../malloc/slab.h"'
	assert_verdict 1 'lib/base/lock.c:1: *without . or ..'
}

part_outside_the_table_fails() {
	add_file lib/stray/file.c
	assert_verdict 1 'lib/stray/file.c: is in no layer'
}

ktap_main own_lower_and_system_headers_pass higher_layer_fails same_layer_fails \
	private_header_in_a_public_one_fails header_of_the_selftests_fails relative_path_fails \
	part_outside_the_table_fails
