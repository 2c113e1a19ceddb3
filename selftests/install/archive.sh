#!/bin/sh
# SPDX-License-Identifier: MIT
# libfallow-malloc.a replaces malloc at link time, in dynamic and in static programs.
# shellcheck source=selftests/install/pools.sh
. "$(dirname "$0")/pools.sh"

archive=$SELFTEST_BUILD/libfallow-malloc.a
preload=$SELFTEST_BUILD/libfallow-malloc.so

need_static_libc() {
	echo 'int main(void) { return 0; }' | cc -x c -static - || skip 'there is no static C library'
}

# cxx_runs_on_it [-static]
cxx_runs_on_it() {
	need c++
	run c++ -s "$@" -o replaced "$programs/replaced.cc" -u malloc "$archive"
	assert_eq '0 ' "$status $err"
	run env FALLOW_STATS=stats ./replaced
	assert_eq '0 ok' "$status $out$err"
	grep -q '"pager_mode": "\(uffd\|thread\)"' stats
	[ "$(sed -n 's/.*"peak_used_bytes": \([0-9]*\).*/\1/p' stats)" -ge $((48 << 20)) ]
}

cxx_links_dynamic() {
	cxx_runs_on_it
}

# gold takes any section of the constructors' type for the program's table of them.
cxx_links_with_gold() {
	need ld.gold
	cxx_runs_on_it -fuse-ld=gold
}

cxx_links_static() {
	need_static_libc
	cxx_runs_on_it -static
}

c_links_static_and_misuse_is_named() {
	need_static_libc
	cat >misuse.c <<-END
		#include <stdlib.h>
		#include <string.h>
		int main(int argc, char **argv)
		{
			free(argc > 1 ? argv[1] : strdup("from the C library"));
			return !malloc(64 << 20);
		}
	END
	run compile -s -static -o misuse misuse.c "$archive"
	assert_eq '0 ' "$status $err"
	./misuse
	run env FALLOW_PROFILE=profile ./misuse
	assert_match '0 fallow: ignoring FALLOW_PROFILE: *' "$status $err"
	run env FALLOW_LIMIT=16M ./misuse
	assert_eq '1 ' "$status $err"
	run ./misuse not-a-block
	assert_match '134 fallow: *' "$status $err"
}

program_that_exports_it_serves_plugins_and_preloads() {
	compile -s -o one-pool "$programs/one-pool.c" "$archive" '-Wl,--export-dynamic-symbol=fallow_*'
	compile_linked -shared -fPIC -o plugin.so "$programs/plugin.c"
	has_one_pool '' ./one-pool
	has_one_pool '' ./one-pool ./plugin.so deep
	has_one_pool "$preload $SELFTEST_BUILD/libfallow-gc.so" ./one-pool "$library" local
	stat_finds_the_pool "$preload" ./one-pool
}

program_is_profiled_with_its_own_frames_even_under_the_preload() {
	cat >leak.c <<-END
		#include <stdlib.h>
		void *leak(void) { return malloc(32 << 20); }
		int main(void) { return !leak(); }
	END
	compile -o leak leak.c "$archive"
	run env "LD_PRELOAD=$preload" FALLOW_PROFILE=stacks FALLOW_PROFILE_FORMAT=folded ./leak
	assert_eq '0 ' "$status $err"
	grep 'main;leak [0-9]*$' stacks
}

# Neither the program's own frames nor a wrapper's mean that the signal has interrupted Fallow.
handler_that_exits_inside_a_wrapper_leaves_a_profile() {
	cat >leave.c <<-END
		#include <signal.h>
		#include <stdlib.h>
		#include <sys/syscall.h>
		#include <unistd.h>
		int main(void)
		{
			signal(SIGTERM, exit);
			return !malloc(32 << 20) || syscall(SYS_kill, getpid(), SIGTERM);
		}
	END
	compile -o linked leave.c "$archive"
	compile -o plain leave.c
	for pair in :linked "$preload:plain"; do
		run env FALLOW_PROFILE=stacks "LD_PRELOAD=${pair%:*}" "./${pair##*:}"
		assert_eq '15 ' "$status $err"
		rm stacks
	done
}

unused_sections_may_be_dropped_but_malloc_may_not_be_hidden() {
	echo 'int main(void) { return 0; }' >empty.c
	compile -o lean empty.c -Wl,--gc-sections,-z,start-stop-gc -u malloc "$archive"
	run "$SELFTEST_BUILD/fallowctl" run ./lean
	assert_eq '0 ' "$status $err"
	compile -o hidden empty.c -Wl,--exclude-libs,ALL -u malloc "$archive"
	run ./hidden
	assert_match '134 fallow: the program does not export malloc*' "$status $err"
}

# Its own entries then stand for those functions, in every library.
program_at_a_fixed_address_may_point_to_the_c_librarys_functions() {
	cat >fixed.c <<-END
		#include <gnu/libc-version.h>
		#include <stdio.h>
		#include <sys/auxv.h>
		void *volatile pointers[2];
		__attribute__((constructor)) static void start(void) { puts("once"); }
		int main(void) { pointers[0] = getauxval; pointers[1] = gnu_get_libc_version; return 0; }
	END
	compile -fno-pie -no-pie -o plain fixed.c
	compile -fno-pie -no-pie -o linked fixed.c -u malloc "$archive"
	for program in plain linked; do
		run env "LD_PRELOAD=$preload" "./$program"
		assert_eq '0 once' "$status $out$err"
	done
}

ktap_main \
	unused_sections_may_be_dropped_but_malloc_may_not_be_hidden \
	program_at_a_fixed_address_may_point_to_the_c_librarys_functions \
	cxx_links_dynamic \
	cxx_links_with_gold \
	cxx_links_static \
	c_links_static_and_misuse_is_named \
	handler_that_exits_inside_a_wrapper_leaves_a_profile \
	program_that_exports_it_serves_plugins_and_preloads \
	program_is_profiled_with_its_own_frames_even_under_the_preload
