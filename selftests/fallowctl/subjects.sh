#!/bin/sh
# SPDX-License-Identifier: MIT
# Each subject of fallowctl compare measures what its name says.
# shellcheck source=selftests/fallowctl/common.sh disable=SC2016 # Inner shells expand them.
. "$(dirname "$0")/common.sh"

# allocator LIBRARY
allocator() {
	compile "$1" 'void *__libc_malloc(long); void *malloc(long n) { return __libc_malloc(n); }' \
		-shared -fPIC -fno-builtin
}

# logged SHELL-CODE OPTION...: compares the code, and sets log to what all its runs printed.
logged() {
	code=$1
	shift
	rm -f log
	compare "$@" sh -c "{ $code; } >>'$PWD/log'" "$server"
	assert_eq 0 "$status"
	log=$(xargs <log)
}

each_subject_serves_malloc() {
	allocator libmine.so
	logged 'cd / && "$0"' --peer mine=./libmine.so --subjects mine,glibc,fallow
	assert_eq 'libmine.so libc.so.6 libfallow-malloc.so' "$log"
}

every_peer_is_compared_or_named() {
	compare true
	assert_eq 0 "$status"
	assert_match '*glibc *fallow *' "$out"
	for peer in jemalloc tcmalloc mimalloc2 mimalloc3; do
		assert_eq 1 "$(printf '%s\n' "$out" "$err" | grep -c -e "^$peer " -e "out $peer: ")"
	done
}

peers_are_found_by_the_loader() {
	allocator libmimalloc.so.3
	export LD_LIBRARY_PATH="$PWD"
	logged '"$0"' --subjects mimalloc3
	assert_eq libmimalloc.so.3 "$log"
}

installed_peer_without_malloc_is_left_out() {
	compile libmimalloc.so.3 'void mi_malloc(void) {}' -shared -fPIC
	export LD_LIBRARY_PATH="$PWD"
	compare --subjects glibc,mimalloc3 true
	assert_ended 0 '*leaving out mimalloc3: libmimalloc.so.3 does not serve malloc*'
	assert_no_match '*mimalloc3*' "$out"
	compare --subjects mimalloc3 true
	assert_ended 1 '*none of the subjects is available'
}

given_peer_that_cannot_serve_is_refused() {
	compile libprefixed.so 'void mi_malloc(void) {}' -shared -fPIC
	compare --peer mimalloc3=./libprefixed.so true
	assert_ended 1 '*mimalloc3: */libprefixed.so does not serve malloc; *libc.so.6 does'
	compare --peer text=./source.c true
	assert_ended 1 '*text: */source.c: file too short'
	compare --peer gone=./libgone.so true
	assert_ended 1 '*gone: cannot preload ./libgone.so: No such file or directory'
	compare --peer gone=libgone.so true
	assert_ended 1 '*gone: libgone.so: cannot open shared object file*'
	compile libfatal.so '__attribute__((constructor)) void f(void) { _exit(9); }' -shared -fPIC
	compare --peer fatal=./libfatal.so true
	assert_ended 1 '*fatal: a trivial program on */libfatal.so exited with status 9'
}

inherited_allocator_is_not_measured_as_glibc() {
	allocator libmine.so
	run env "LD_PRELOAD=$PWD/libmine.so" "$fallowctl" compare true
	assert_ended 1 '*glibc: libc.so.6 does not serve malloc; */libmine.so does'
}

linked_allocator_is_not_measured_as_glibc() {
	allocator libjemalloc.so.2
	cc -D_GNU_SOURCE -o linked "$SELFTEST_SOURCE/selftests/fallowctl/helpers/malloc_server.c" \
		-Wl,--no-as-needed ./libjemalloc.so.2
	assert_eq libjemalloc.so.2 "$(./linked)"
	compare --subjects glibc,c --peer c=libc.so.6 --same-output ./linked
	assert_ended 0 '*warning: ./linked links jemalloc*'
	compare --subjects glibc,je --peer je=./libjemalloc.so.2 --same-output ./linked
	assert_ended 1 '*the output on je differs from that on glibc*'
}

command_that_cannot_be_preloaded_is_refused() {
	compile_static static
	compare ./static
	assert_ended 1 '*./static is statically linked, so every subject would measure the same'
}

mode_subjects_set_the_pager() {
	logged 'echo "${FALLOW_PAGER-unset}"' --subjects fallow:thread,fallow,fallow:off
	assert_eq 'thread unset off' "$log"
}

mode_out_of_reach_is_left_out() {
	need_root
	need setpriv
	copy_build copy
	[ "$(cat /proc/sys/vm/unprivileged_userfaultfd)" = 0 ] || skip 'the sysctl is not 0'
	! as_nobody test -w /dev/userfaultfd || skip 'anyone may open /dev/userfaultfd'
	as_nobody test -w /dev/null || skip 'an ordinary user cannot write to /dev/null'
	run as_nobody copy/fallowctl compare --runs 1 --subjects glibc,fallow:faults true
	assert_ended 0 '*leaving out fallow:faults: it would run in * mode: *'
}

defined_subjects_add_to_their_base() {
	allocator libmine.so
	logged 'echo "$A/$B/$("$0")"' --subjects mine,one,two --subject one=mine,A=1,B=x:1,y:2 \
		--subject two=one,A=2 --peer mine=./libmine.so
	assert_eq '//libmine.so 1/x:1,y:2/libmine.so 2/x:1,y:2/libmine.so' "$log"
}

defined_subjects_join_the_default_ones() {
	allocator libmine.so
	compare --peer mine=./libmine.so --subject tuned=fallow,FALLOW_LIMIT=1G true
	assert_match '*glibc *fallow *mine *tuned *' "$out"
}

ktap_main \
	each_subject_serves_malloc \
	every_peer_is_compared_or_named \
	peers_are_found_by_the_loader \
	installed_peer_without_malloc_is_left_out \
	given_peer_that_cannot_serve_is_refused \
	inherited_allocator_is_not_measured_as_glibc \
	linked_allocator_is_not_measured_as_glibc \
	command_that_cannot_be_preloaded_is_refused \
	mode_subjects_set_the_pager \
	mode_out_of_reach_is_left_out \
	defined_subjects_add_to_their_base \
	defined_subjects_join_the_default_ones
