#!/bin/sh
# SPDX-License-Identifier: MIT
# Nothing in the recorded interface has gone or changed, and the check would notice.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

# check [HEADER SED-SCRIPT]: with that change to a copy of the headers.
check() {
	need abidiff
	rm -rf include
	cp -r "$SELFTEST_SOURCE/lib/include" include
	[ $# -eq 0 ] || sed -i "$2" "include/fallow/$1"
	run "$SELFTEST_SOURCE/tools/scripts/abi.sh" check include "${libraries:-$SELFTEST_BUILD}" \
		"$SELFTEST_SOURCE/lib/libfallow.abi"
}

# assert_caught NAME
assert_caught() {
	assert_match "[1-9]* *$1*" "$status $out"
}

interface_is_as_recorded() {
	check
	assert_eq '0 ' "$status $out$err"
}

changed_layout_is_caught() {
	check object.h 's/^\tsize_t length;/\tunsigned int length;/'
	assert_caught fallow_array
	check thread.h 's/^\tchar \*cursor;/\tlong spare;\n&/'
	assert_caught fallow_thread
}

changed_prototype_is_caught() {
	check heap.h 's/uint64_t nanoseconds/int nanoseconds/'
	assert_caught fallow_report_idle
}

changed_number_is_caught() {
	check thread.h 's/FALLOW_ALLOCATE_TRY = 1/FALLOW_ALLOCATE_TRY = 2/'
	assert_caught FALLOW_ALLOCATE_TRY
	check thread.h 's/FALLOW_HEADER_WATCHED 2/FALLOW_HEADER_WATCHED 4/'
	assert_caught FALLOW_HEADER_WATCHED
}

changed_inline_code_is_caught() {
	check object.h 's/>> 16/>> 8/'
	assert_caught fallow_class_of
}

removed_export_is_caught() {
	libraries=$PWD
	cp "$SELFTEST_BUILD/libfallow.so" "$SELFTEST_BUILD/libfallow-gc.so" .
	echo 'int lonely;' | cc -shared -x c -o libfallow-malloc.so -
	check
	assert_caught preload_posix_memalign
}

ktap_main interface_is_as_recorded changed_layout_is_caught changed_prototype_is_caught \
	changed_number_is_caught changed_inline_code_is_caught removed_export_is_caught
