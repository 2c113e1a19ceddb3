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

# assert_displaces LIBRARY
assert_displaces() {
	functions "$1" >theirs
	functions "$collector" >ours
	[ "$(wc -l <theirs)" -gt 200 ]
	assert_eq '' "$(comm -23 theirs ours)"
}

every_function_of_libgc_is_displaced() {
	assert_displaces "$libgc"
}

every_function_of_the_newest_libgc_is_displaced() {
	newest=$SELFTEST_BUILD/cache/bdw-gc/lib/libgc.so.1
	[ -e "$newest" ] || skip 'make newest-libgc has not been run'
	assert_displaces "$newest"
}

# A libgc of the future, and a library that uses what is new in it.
compile_novelty() {
	compile libgc.so.1 'int GC_get_version(void) { return 0x080263; }
		void *GC_malloc(void) { return 0; }
		void GC_novelty(void) {}' -shared -fPIC -Wl,-soname,libgc.so.1
	compile libuser.so 'void GC_novelty(void); void use(void) { GC_novelty(); }' -shared -fPIC ./libgc.so.1
}

function_that_fallow_lacks_is_refused_at_the_start() {
	compile_novelty
	compile program 'void use(void); int main(void) { puts("ran"); use(); }' ./libuser.so -Wl,-rpath-link,.
	export LD_LIBRARY_PATH="$PWD"
	assert_eq ran "$(./program)"
	run env LD_PRELOAD="$collector" ./program
	assert_ended 134 'fallow: ./libuser.so uses GC_novelty, which libfallow-gc.so does not have*'
}

library_that_is_loaded_later_is_refused_before_a_collection() {
	compile_novelty
	compile program '#include <dlfcn.h>
		void GC_init(void), GC_gcollect(void);
		int main(void) { GC_init(); GC_gcollect(); dlopen("./libuser.so", RTLD_NOW); GC_gcollect(); }' \
		"$collector" -Wl,-rpath,"$SELFTEST_BUILD"
	run env LD_LIBRARY_PATH="$PWD" ./program
	assert_ended 134 'fallow: ./libuser.so uses GC_novelty, *'
}

variable_that_fallow_lacks_is_refused() {
	compile program 'extern void **GC_objfreelist_ptr; int main(void) { return !GC_objfreelist_ptr; }' -lgc
	./program
	run env LD_PRELOAD="$collector" ./program
	assert_ended 134 'fallow: this program uses GC_objfreelist_ptr, *'
}

run_preloads_both_libraries_once() {
	run env LD_PRELOAD=libm.so.6 "$fallowctl" run --gc "$fallowctl" run --gc printenv LD_PRELOAD
	assert_eq libfallow-malloc.so:libfallow-gc.so:libm.so.6 "$(echo "$out" | sed 's|[^:]*/||g')"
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

# The collector holds the loader's lock while it stops threads, and the profile's writer needs that lock.
signal_leaves_a_profile_while_another_thread_collects() {
	compile program '#define GC_THREADS
		#include <gc/gc.h>
		#include <signal.h>
		void *kept;
		_Atomic int collections;
		void *collect(void *unused) { for (;; collections++) GC_gcollect(); }
		__attribute__((noinline)) void keep(void) { kept = GC_malloc_atomic(64 << 20); }
		int main(void) {
			pthread_t thread;
			GC_INIT(); keep(); pthread_create(&thread, 0, collect, 0);
			while (!collections) sched_yield();
			return raise(SIGTERM);
		}' -g -lgc
	run env FALLOW_PROFILE=stacks FALLOW_PROFILE_FORMAT=folded "$fallowctl" run --gc ./program
	assert_eq 143 "$status"
	assert_near $((64 * MIB)) "$(live ';keep')"
}

ktap_main \
	every_function_of_libgc_is_displaced \
	every_function_of_the_newest_libgc_is_displaced \
	function_that_fallow_lacks_is_refused_at_the_start \
	library_that_is_loaded_later_is_refused_before_a_collection \
	variable_that_fallow_lacks_is_refused \
	run_preloads_both_libraries_once \
	program_with_libgc_built_in_gets_a_warning \
	library_that_reaches_the_real_libgc_stops_the_program \
	stat_shows_the_collected_heap \
	profile_tells_kept_objects_from_dropped_ones \
	signal_leaves_a_profile_while_another_thread_collects
