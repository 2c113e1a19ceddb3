#!/bin/sh
# SPDX-License-Identifier: MIT
# The malloc preload works alone, wherever it lies, and a process has one pool whatever else it loads.
# shellcheck source=selftests/install/pools.sh
. "$(dirname "$0")/pools.sh"

collector=$SELFTEST_BUILD/libfallow-gc.so

# Copies the preload away from its neighbours, and builds one-pool with any further arguments.
prepare() {
	mkdir alone
	copy=$PWD/alone/libfallow-malloc.so
	cp "$SELFTEST_BUILD/libfallow-malloc.so" "$copy"
	compile -o one-pool "$programs/one-pool.c" "$@"
}

copy_or_link_works_alone_under_any_name() {
	prepare
	assert_eq libc.so.6 "$(objdump -p "$copy" | awk '/NEEDED/ && !/ld-linux/ { print $2 }')"
	assert_no_match '*GLIBC_PRIVATE*' "$(objdump -p "$copy")"
	has_one_pool "$copy" ./one-pool
	ln -s "$copy" other.so
	has_one_pool ./other.so ./one-pool
}

opened_library_and_plugin_share_the_pool() {
	prepare
	compile_linked -shared -fPIC -o plugin.so "$programs/plugin.c"
	for scope in local global deep; do
		has_one_pool "$copy" ./one-pool "$library" "$scope"
		has_one_pool "$copy" ./one-pool ./plugin.so "$scope"
	done
	stat_finds_the_pool "$copy" ./one-pool "$library" deep
}

linked_library_shares_the_pool() {
	prepare
	compile_linked -shared -fPIC -o plugin.so "$programs/plugin.c"
	compile_linked -o linked "$programs/one-pool.c" -Wl,--no-as-needed ./plugin.so
	has_one_pool "$copy" ./linked
	has_one_pool "$copy" ./linked "$library" local
	has_one_pool "$library $copy" ./linked
}

collector_shares_the_pool_in_either_order() {
	prepare
	printf '%s\n' '#include <stdlib.h>' '#include <gc.h>' \
		'int main(void) { return !GC_malloc(16 << 20) || !malloc(16 << 20); }' >both.c
	compile -o both both.c -lgc
	for order in "$collector $copy" "$copy $collector"; do
		has_one_pool "$order" ./one-pool "$library" local
		env FALLOW_STATS=stats "LD_PRELOAD=$order" ./both
		[ "$(sed -n 's/.*"used_bytes": \([0-9]*\).*/\1/p' stats)" -ge $((32 << 20)) ]
	done
}

second_copy_stands_down() {
	prepare
	has_one_pool "$copy $SELFTEST_BUILD/libfallow-malloc.so" ./one-pool
	has_one_pool "$copy" ./one-pool "$SELFTEST_BUILD/libfallow-malloc.so" deep
}

# Such a program hides the list of libraries while they are relocated.
program_may_have_its_own_copy_of_the_loaders_record() {
	printf '%s\n' '#include <link.h>' 'void *first(void) { return _r_debug.r_map; }' >record.c
	prepare -fno-pie -no-pie record.c -Wl,--no-as-needed "$library" "-Wl,-rpath,$SELFTEST_BUILD"
	has_one_pool "$copy" ./one-pool "$library" local
}

ldconfig_keeps_the_files_apart() {
	PATH=$PATH:/sbin
	need ldconfig
	prepare
	ldconfig -n alone
	assert_eq libfallow-malloc.so "$(ls alone)"
	cp "$library" alone/libfallow.so.0.0.1
	ldconfig -n alone
	assert_eq libfallow.so.0.0.1 "$(readlink alone/libfallow.so.0)"
}

# forge FROM TO: makes the copy one from another release, by changing a string into one as long.
forge() {
	sed -i "s/$1\\x00/$2\\x00/g" "$copy"
}

other_release_serves_the_functions_that_it_has() {
	prepare
	version=$("$SELFTEST_BUILD/fallowctl" --version | cut -d' ' -f2)
	forge "$(echo "$version" | sed 's/\./\\./g')" "$(echo "$version" | tr 0-9 7)"
	has_one_pool "$copy" ./one-pool "$library" deep
	run env "LD_PRELOAD=$copy $collector" ./one-pool
	assert_match "134 fallow: libfallow-gc.so is from release $version, and cannot work beside Fallow 7*" \
		"$status $err"
	forge fallow_stats_read fallow_stats_gone
	run env "LD_PRELOAD=$copy" ./one-pool "$library" local
	assert_match "134 fallow: $copy lacks a function of $library *one release*" "$status $err"
}

library_that_cannot_stand_down_is_refused() {
	prepare
	echo '__thread void *fallow_thread_cache;' | cc -shared -fPIC -x c -o first.so -
	run env "LD_PRELOAD=$copy ./first.so" ./one-pool
	assert_match "134 fallow: ./first.so is from an older release than $copy*" "$status $err"
}

etc_ld_so_preload_reaches_setuid_programs_which_ignore_settings() {
	[ "$(id -u)" -eq 0 ] || skip 'needs root'
	cat >limited.c <<-END
		#include <dlfcn.h>
		#include <stdio.h>
		#include <stdlib.h>
		#include <sys/auxv.h>
		int main(void)
		{
			printf("secure:%lu fallow:%d limited:%d", getauxval(AT_SECURE),
			       !!dlsym(RTLD_DEFAULT, "fallow_malloc"), !malloc(64 << 20));
		}
	END
	mkdir -p root/etc root/opt root/out
	compile -o root/limited limited.c
	ldd root/limited | grep -o '/[^ ]*' | xargs cp --parents --dereference -t root
	cp "$SELFTEST_BUILD/libfallow-malloc.so" root/opt/
	echo /opt/libfallow-malloc.so >root/etc/ld.so.preload
	chmod -R a+rX root
	chmod 777 root/out
	set -- env FALLOW_LIMIT=16M FALLOW_STATS=/out/stats FALLOW_X=1 \
		"$(PATH=$PATH:/usr/sbin command -v chroot)" --userspec=65534:65534 root /limited
	run "$@"
	assert_match 'secure:0 fallow:1 limited:1 fallow: *FALLOW_X*' "$out $err"
	rm root/out/stats
	chmod u+s root/limited
	run "$@"
	case $out in secure:0*) skip 'a nosuid mount or no_new_privs keeps the setuid bit from working' ;; esac
	assert_eq 'secure:1 fallow:1 limited:0 ' "$out $err$(ls root/out)"
}

ktap_main \
	copy_or_link_works_alone_under_any_name \
	opened_library_and_plugin_share_the_pool \
	linked_library_shares_the_pool \
	collector_shares_the_pool_in_either_order \
	second_copy_stands_down \
	program_may_have_its_own_copy_of_the_loaders_record \
	ldconfig_keeps_the_files_apart \
	other_release_serves_the_functions_that_it_has \
	library_that_cannot_stand_down_is_refused \
	etc_ld_so_preload_reaches_setuid_programs_which_ignore_settings
