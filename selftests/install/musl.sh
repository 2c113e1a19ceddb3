#!/bin/sh
# SPDX-License-Identifier: MIT
# The libraries for musl meet its loader and fallowctl.
# shellcheck source=selftests/install/pools.sh
. "$(dirname "$0")/pools.sh"

preload=$SELFTEST_BUILD/libfallow-malloc-musl.so
archive=$SELFTEST_BUILD/libfallow-malloc-musl.a

# compile_for_musl NAME ARGUMENT...: the source is standard input.
compile_for_musl() {
	need musl-gcc
	[ -e "$preload" ] || skip 'make musl has not been run'
	cat >"$1.c"
	musl-gcc -fno-builtin "$1.c" -o "$@"
}

# The kernel then describes the loader's segments, and not the program's.
loader_may_be_run_as_a_command() {
	for linkage in -pie -no-pie "-pie $archive"; do
		# shellcheck disable=SC2086 # Several arguments.
		compile_for_musl program $linkage <<-END
			#include <stdlib.h>
			int main(void) { return !malloc(32 << 20); }
		END
		run env FALLOW_STATS=stats /lib/ld-musl-*.so.1 --preload "$preload" ./program
		assert_eq '0 ' "$status $err"
		assert_eq 32 "$(live_mib "$(cat stats)")"
		rm stats
	done
}

# dlopen() holds the loader's lock while it waits to open the pipe.
handler_may_call_a_wrapper_in_the_middle_of_dlopen() {
	compile_for_musl program <<-END
		#include <dlfcn.h>
		#include <signal.h>
		#include <sys/prctl.h>
		#include <unistd.h>
		static void leave(int number) { _exit(prctl(PR_SET_NAME, "leaving") ? 1 : number); }
		int main(void) { signal(SIGALRM, leave); alarm(1); return !dlopen("./pipe", RTLD_NOW); }
	END
	mkfifo pipe
	run /lib/ld-musl-*.so.1 --preload "$preload" ./program
	assert_eq '14 ' "$status $err"
}

request_for_a_profile_is_refused() {
	compile_for_musl program "$archive" <<-END
		#include <stdlib.h>
		#include <unistd.h>
		int main(void) { return write(1, "\n", 1) != 1 || read(0, malloc(1), 1); }
	END
	mkfifo input output
	./program <input >output &
	exec 3>input
	read -r _ <output
	run "$SELFTEST_BUILD/fallowctl" profile --pid $! --for 1s -o profile
	exec 3>&-
	wait $!
	assert_match '1 *runs on musl, where Fallow has no profiler' "$status $err"
}

ktap_main \
	loader_may_be_run_as_a_command \
	handler_may_call_a_wrapper_in_the_middle_of_dlopen \
	request_for_a_profile_is_refused
