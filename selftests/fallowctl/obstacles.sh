#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl run warns about exactly the programs that a preload misses.
# shellcheck source=selftests/fallowctl/common.sh disable=SC2016 # Inner shells expand them.
. "$(dirname "$0")/common.sh"

empty='int main(void) { return 0; }'

static_program_is_reported_and_still_runs() {
	compile_static static
	run "$fallowctl" run ./static
	assert_ended 0 '*warning: ./static is statically linked*'
}

static_interpreter_is_reported() {
	compile_static static
	script job "#! $PWD/static -x"
	run "$fallowctl" run ./job
	assert_ended 0 "*warning: $PWD/static is statically linked*"
}

loader_run_as_a_command_is_not_static() {
	loader=$(readelf -l "$server" | sed -n 's/.*interpreter: \(.*\)]/\1/p')
	run "$fallowctl" run "$loader" "$server"
	assert_ended 0 ''
	assert_eq libfallow-malloc.so "$out"
}

other_architecture_is_reported() {
	cp "$server" foreign
	# e_machine
	printf '\377\377' | dd of=foreign bs=1 seek=18 conv=notrunc
	compare ./foreign
	assert_ended 1 '*./foreign is built for another architecture*'
}

own_malloc_is_reported() {
	compile own "void *__libc_malloc(long); void *malloc(long n) { return __libc_malloc(n); }
		$empty" -fno-builtin
	run "$fallowctl" run ./own
	assert_ended 0 '*warning: ./own defines its own malloc*'
}

taking_the_address_of_malloc_is_not_defining_it() {
	compile borrower '#include <stdlib.h>
		int main(void) { void *volatile p = malloc; return !p; }' -fno-pie -no-pie
	run "$fallowctl" run ./borrower
	assert_ended 0 ''
}

linked_allocators_are_reported() {
	for name in jemalloc tcmalloc mimalloc; do
		compile "lib$name.so.2" 'int unused;' -shared
		compile linked "$empty" -Wl,--no-as-needed "./lib$name.so.2"
		run "$fallowctl" run ./linked
		assert_ended 0 "*warning: ./linked links $name;*"
	done
}

built_in_allocator_is_reported() {
	compile bundled "void je_malloc(void) {} $empty" -rdynamic
	run "$fallowctl" run ./bundled
	assert_ended 0 '*warning: ./bundled links jemalloc;*'
}

env_that_drops_the_preload_is_reported() {
	for option in -i '-u LD_PRELOAD' LD_PRELOAD=; do
		# shellcheck disable=SC2086 # One or two words.
		run "$fallowctl" run env $option "$server"
		assert_ended 0 '*is started through env without this LD_PRELOAD*'
		assert_eq libc.so.6 "$out"
	done
	run "$fallowctl" run env -u HOME A=1 "$server"
	assert_ended 0 ''
}

# agrees REASON: ./privileged, run by nobody, is warned about if and only if it misses Fallow.
agrees() {
	run as_nobody copy/fallowctl run ./privileged
	if [ "$out" = libc.so.6 ]; then
		assert_ended 0 "*warning: ./privileged $1,*"
	else
		assert_eq libfallow-malloc.so "$out"
		assert_ended 0 ''
	fi
}

setuid_and_setgid_are_reported() {
	need_root
	need setpriv
	cp "$server" privileged
	copy_build copy
	chmod 4755 privileged
	agrees 'is setuid'
	chmod 2755 privileged
	agrees 'is setgid'
}

file_capabilities_are_reported() {
	need_root
	need setpriv setcap
	cp "$server" privileged
	copy_build copy
	setcap cap_net_bind_service=ep privileged || skip 'this file system has no capabilities'
	agrees 'has file capabilities'
}

setuid_to_oneself_is_no_obstacle() {
	cp "$server" mine
	chmod u+s mine
	run "$fallowctl" run ./mine
	assert_ended 0 ''
	assert_eq libfallow-malloc.so "$out"
}

ktap_main \
	static_program_is_reported_and_still_runs \
	static_interpreter_is_reported \
	loader_run_as_a_command_is_not_static \
	other_architecture_is_reported \
	own_malloc_is_reported \
	taking_the_address_of_malloc_is_not_defining_it \
	linked_allocators_are_reported \
	built_in_allocator_is_reported \
	env_that_drops_the_preload_is_reported \
	setuid_and_setgid_are_reported \
	file_capabilities_are_reported \
	setuid_to_oneself_is_no_obstacle
