#!/bin/sh
# SPDX-License-Identifier: MIT
# make install puts a working tree where it is told, and make uninstall takes it away.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

# preloads FALLOWCTL LIBDIR: it runs a command on the preload there, and on no other copy.
preloads() {
	run "$1" run grep libfallow /proc/self/maps
	assert_eq '0 ' "$status $err"
	assert_eq "$(realpath "$2/libfallow-malloc.so")" \
		"$(echo "$out" | sed -n 's|^[^/]*\(/.*/libfallow[^/]*\)$|\1|p' | LC_ALL=C sort -u)"
}

everything_is_installed_for_everyone() {
	umask 077
	install_here
	for file in bin/fallowctl lib/libfallow.a lib/libfallow-malloc.a lib/libfallow-malloc.so lib/libfallow-gc.so lib/libfallow-demangle.so \
		lib/pkgconfig/fallow.pc lib/cmake/Fallow/FallowConfig.cmake \
		share/man/man1/fallowctl.1 share/man/man7/fallow.7; do
		[ -f "prefix/$file" ] || fail "$file is missing"
	done
	diff -r "$SELFTEST_SOURCE/lib/include" prefix/include
	assert_eq libfallow.so.0 "$(readlink prefix/lib/libfallow.so)"
	assert_match 'libfallow.so.*.*.*' "$(readlink prefix/lib/libfallow.so.0)"
	assert_eq '' "$(find prefix ! -perm -o=r)"
	preloads prefix/bin/fallowctl prefix/lib
}

installed_tree_can_be_moved() {
	install_here
	mv prefix elsewhere
	preloads elsewhere/bin/fallowctl elsewhere/lib
	run elsewhere/bin/fallowctl compare --runs 1 --subjects glibc,fallow true
	assert_eq '0 ' "$status $err"
}

destdir_stages_and_is_not_recorded() {
	in_source install "DESTDIR=$PWD/stage" "PREFIX=$PWD/final"
	[ ! -e final ] || fail 'it wrote outside DESTDIR'
	assert_eq '' "$(grep -rlF "$PWD/stage" stage; find stage -lname '/*')"
	mv "stage$PWD/final" final
	preloads final/bin/fallowctl final/lib
}

default_prefix_is_usr_local() {
	in_source install "DESTDIR=$PWD/stage"
	preloads stage/usr/local/bin/fallowctl stage/usr/local/lib
}

libdir_may_be_anywhere() {
	need pkg-config
	for libdir in "$PWD/prefix/lib/multi-arch" "$PWD/outside"; do
		in_source install "PREFIX=$PWD/prefix" "LIBDIR=$libdir"
		preloads prefix/bin/fallowctl "$libdir"
		assert_eq "$libdir/libfallow-malloc.so" \
			"$(PKG_CONFIG_LIBDIR=$libdir/pkgconfig pkg-config --variable=preload fallow)"
	done
}

prefix_may_have_a_space() {
	need pkg-config
	in_source install "PREFIX=$PWD/my apps"
	preloads 'my apps/bin/fallowctl' 'my apps/lib'
	eval "set -- $(PKG_CONFIG_LIBDIR="$PWD/my apps/lib/pkgconfig" pkg-config --cflags fallow)"
	assert_eq "-I$PWD/my apps/include" "$1"
	in_source uninstall "PREFIX=$PWD/my apps"
	assert_eq '' "$(find . ! -type d)"
}

relative_prefix_is_refused() {
	run in_source install "DESTDIR=$PWD/" PREFIX=relative
	assert_match '2 *must be absolute: relative/*' "$status $err"
	assert_eq '' "$(ls)"
}

uninstall_removes_its_own_files_and_no_others() {
	mkdir -p stage/opt/lib
	touch stage/opt/lib/libother.so
	for target in install install uninstall uninstall; do
		in_source "$target" "DESTDIR=$PWD/stage" PREFIX=/opt
	done
	assert_eq stage/opt/lib/libother.so \
		"$(find stage ! -type d -o -iname '*fallow*' -o -path 'stage/opt/lib/*')"
}

ktap_main \
	everything_is_installed_for_everyone \
	installed_tree_can_be_moved \
	destdir_stages_and_is_not_recorded \
	default_prefix_is_usr_local \
	libdir_may_be_anywhere \
	prefix_may_have_a_space \
	relative_prefix_is_refused \
	uninstall_removes_its_own_files_and_no_others
