#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl run gives a program only a preload that its C library can load.
# shellcheck source=selftests/fallowctl/common.sh disable=SC2016 # Inner shells expand them.
. "$(dirname "$0")/common.sh"

loader=$(readelf -l "$server" | sed -n 's/.*interpreter: \(.*\)]/\1/p')

# Prints the preload that it has, or none. It then runs its arguments, unless it is an interpreter.
reporter='#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
extern const char marker[] __attribute__((weak));
int main(int argc, char **argv)
{
	puts(marker ?: getenv("LD_PRELOAD") ? "variable" : "none");
	fflush(stdout);
	return argc > 1 && argv[1][0] == 47 && execv(argv[1], argv + 1);
}'

# Makes ./on_musl and ./copy/fallowctl. A small library takes the place of the preload for musl.
set_up_musl() {
	need musl-gcc
	copy_build copy
	cp -RP "$SELFTEST_BUILD/libfallow-gc.so" "$SELFTEST_BUILD/fallow" copy
	echo "$reporter" | musl-gcc -w -fPIC -o on_musl -x c -
	echo '#include <stdio.h>
		const char marker[] = "for musl"; void *needs_libc = puts;' |
		musl-gcc -shared -fPIC -o copy/libfallow-malloc-musl.so -x c -
}

# gives OUTPUT STDERR-PATTERN ARGUMENT...: the lines of OUTPUT are joined by commas.
gives() {
	expected=$1 pattern=$2
	shift 2
	run copy/fallowctl run "$@"
	assert_ended 0 "$pattern"
	assert_eq "$expected" "$(echo "$out" | paste -sd,)"
}

musl_program_gets_its_own_preload() {
	set_up_musl
	script job "#!$PWD/on_musl"
	script env_job '#!/usr/bin/env ./on_musl'
	for command in ./on_musl ./job ./env_job; do
		gives 'for musl' '' "$command"
	done
	gives 'for musl' '' /lib/ld-musl-*.so.1 ./on_musl
	gives 'for musl' "*on_musl is built for musl, so it will not run on Fallow's collector" \
		--gc ./on_musl
}

children_get_the_preload_for_their_own_c_library() {
	set_up_musl
	gives 'for musl,libfallow-malloc.so' '' sh -c './on_musl "$0"' "$server"
	gives 'for musl,libfallow-malloc.so' '' ./on_musl "$server"
	gives 'for musl' '' --gc sh -c ./on_musl
	mv copy 'a b'
	assert_eq 'for musl libfallow-malloc.so' "$('a b/fallowctl' run ./on_musl "$server" 2>&1 | xargs)"
}

musl_program_runs_where_its_preload_is_not_built() {
	set_up_musl
	rm copy/libfallow-malloc-musl.so
	gives variable '*on_musl is built for musl, and libfallow-malloc-musl.so is not installed*' ./on_musl
	gives variable '' sh -c ./on_musl
	rm -r copy/fallow
	gives none '*on_musl is built for musl*' ./on_musl
}

musl_preload_is_named_directly_without_the_links() {
	set_up_musl
	rm -r copy/fallow
	gives 'for musl' '' ./on_musl
	gives 'for musl' '' copy/fallowctl run ./on_musl
	gives none '*on_musl is started through an env that is built for another C library*' env ./on_musl
}

# with_own_glibc VERSIONS: ./bundled names a loader beside which lies a libc.so.6 with those versions.
# That loader still takes the machine's C library, so the program can report.
with_own_glibc() {
	copy_build copy
	mkdir own
	cp "$loader" own/ld.so
	echo "$1" | sed 's/$/ {};/' >versions
	compile own/libc.so.6 'int unused;' -shared -Wl,--version-script=versions
	compile bundled "$reporter" -fPIC "-Wl,--dynamic-linker=$PWD/own/ld.so"
}

needed_versions() {
	readelf -V "$preload" | sed -n 's/.*Name: \(GLIBC_[^ ]*\).*/\1/p' | sort -uV
}

program_with_a_new_enough_glibc_of_its_own_is_preloaded() {
	with_own_glibc "$(needed_versions)"
	gives variable '' ./bundled
}

program_with_too_old_a_glibc_is_not() {
	with_own_glibc "$(needed_versions | sed '$d')"
	gives none '*bundled brings a glibc that is older than Fallow needs*' ./bundled
	gives none '*bundled brings a glibc*' copy/fallowctl run ./bundled
}

unknown_c_library_is_not_preloaded() {
	copy_build copy
	cp "$loader" ld-other.so.0
	compile other "$reporter" -fPIC "-Wl,--dynamic-linker=$PWD/ld-other.so.0"
	gives none '*other is built for another C library*' ./other
	export LD_PRELOAD="$preload libm.so.6"
	gives variable,libm.so.6 '*built for another C library*' --gc ./other /usr/bin/printenv LD_PRELOAD
}

# strace shows what each file is given, and keeps it from running.
other_architecture_and_word_size_are_not_preloaded() {
	need strace
	# EI_CLASS and e_machine
	for offset in 4 19; do
		cp "$server" foreign
		printf '\001' | dd of=foreign bs=1 seek="$offset" conv=notrunc
		run strace -o trace -v -s 4096 -e trace=execve -e inject=execve:error=EPERM \
			"$fallowctl" run ./foreign
		assert_match '*foreign is built for another architecture*' "$err"
		given=$(grep 'execve("./foreign"' trace)
		assert_match '*"LC_ALL=C"*' "$given"
		assert_no_match '*LD_PRELOAD=*' "$given"
	done
}

ktap_main \
	musl_program_gets_its_own_preload \
	children_get_the_preload_for_their_own_c_library \
	musl_program_runs_where_its_preload_is_not_built \
	musl_preload_is_named_directly_without_the_links \
	program_with_a_new_enough_glibc_of_its_own_is_preloaded \
	program_with_too_old_a_glibc_is_not \
	unknown_c_library_is_not_preloaded \
	other_architecture_and_word_size_are_not_preloaded
