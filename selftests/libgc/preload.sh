#!/bin/sh
# SPDX-License-Identifier: MIT
# The preload takes the whole of libgc's place or stops the program, and Fallow's tools see its heap.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/../tools/common.sh"

collector=$(realpath "$SELFTEST_BUILD/libfallow-gc.so")
libgc=$(cc -print-file-name=libgc.so)

# Keeps 64 MiB and drops as much, and waits for its input to end.
compile_keeper() {
	compile keeper '#include <stdio.h>
		#include <gc/gc.h>
		void *kept[65536], *dropped;
		__attribute__((noinline)) void keep(int i) { kept[i] = GC_malloc(1000); }
		__attribute__((noinline)) void drop(void) { dropped = GC_malloc(1000); }
		int main(void) {
			for (int i = 0; i < 65536; i++) { keep(i); drop(); }
			GC_gcollect(); puts(""); fflush(stdout); return getchar() != EOF;
		}' -g "$@"
}

# functions LIBRARY
functions() {
	nm -D --defined-only "$1" | awk '$2 ~ /[TW]/ && $3 ~ /^GC_/ { print $3 }' | sort
}

every_function_of_libgc_is_displaced() {
	functions "$libgc" >theirs
	functions "$collector" >ours
	[ "$(wc -l <theirs)" -gt 200 ]
	assert_eq '' "$(comm -23 theirs ours)"
}

manual_lists_the_missing_functions() {
	sed -n 's/^MISSING(\(.*\))$/\1/p' "$SELFTEST_SOURCE/lib/libgc/missing.c" | grep -v ^debug_ >missing
	[ -s missing ]
	while read -r name; do
		grep -qw "GC_$name" "$SELFTEST_SOURCE/Documentation/libgc.md" || fail "GC_$name is not listed"
	done <missing
}

run_preloads_both_libraries_once() {
	assert_eq "$preload:$collector:libm.so.6" \
		"$(LD_PRELOAD=libm.so.6 "$fallowctl" run --gc "$fallowctl" run --gc printenv LD_PRELOAD)"
}

program_with_libgc_built_in_gets_a_warning() {
	compile_keeper "$(cc -print-file-name=libgc.a)" -pthread -rdynamic
	run "$fallowctl" run --gc ./keeper
	assert_ended 0 '*keeper has libgc built in, so it will not run on Fallow*'
}

library_that_reaches_the_real_libgc_stops_the_program() {
	compile libinner.so '#include <gc/gc.h>
		void *inner(void) { GC_INIT(); return GC_malloc(8); }' -shared -fPIC -lgc
	compile program '#include <dlfcn.h>
		#include <gc/gc.h>
		int main(void) {
			GC_INIT();
			((void *(*)(void))dlsym(dlopen("./libinner.so", RTLD_NOW | RTLD_DEEPBIND), "inner"))();
			GC_gcollect();
		}' -lgc
	./program
	run env LD_PRELOAD="$collector" ./program
	assert_ended 134 'fallow: part of this program has started libgc itself*'
}

stat_shows_the_collected_heap() {
	compile_keeper -lgc
	start "$fallowctl" run --gc ./keeper
	"$fallowctl" stat --json "$pid" >reading
	assert_near $((64 * MIB)) "$(json reading 'j["spaces"]["non-movable"]["live_bytes"]')"
	assert_eq True "$(json reading 'j["full_collections"] > 0')"
	finish
}

profile_tells_kept_objects_from_dropped_ones() {
	compile_keeper -lgc
	sample --gc ./keeper
	assert_near $((64 * MIB)) "$(live ';keep')"
	[ "$(live ';drop')" -lt "$MIB" ]
}

ktap_main \
	every_function_of_libgc_is_displaced \
	manual_lists_the_missing_functions \
	run_preloads_both_libraries_once \
	program_with_libgc_built_in_gets_a_warning \
	library_that_reaches_the_real_libgc_stops_the_program \
	stat_shows_the_collected_heap \
	profile_tells_kept_objects_from_dropped_ones
