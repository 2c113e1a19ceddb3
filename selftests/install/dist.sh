#!/bin/sh
# SPDX-License-Identifier: MIT
# The last commit installs from its tarball and from a clone, and works once those are gone.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

need_history() {
	need git pkg-config c++
	[ -e "$SELFTEST_SOURCE/.git" ] || skip 'this is not a git checkout'
	git -C "$SELFTEST_SOURCE" rev-parse HEAD >commit 2>&1 || skip "$(head -n 1 commit)"
}

# borrow_objects SOURCE: gives it this build's objects, and dates its files so that make compiles
# only what differs from the checkout or includes a header that is missing. Other flags would make
# every object stale.
borrow_objects() {
	[ "$SELFTEST_BUILD" = "$SELFTEST_SOURCE/build" ] && make -s -C "$1" build/flags &&
		cmp -s "$SELFTEST_BUILD/flags" "$1/build/flags" || return
	find "$1" -type f -exec touch -d @1 {} +
	mkdir "$1/build/obj"
	for part in lib numa uffd tools; do
		cp -Rp "$SELFTEST_BUILD/obj/$part" "$1/build/obj"
	done
	git -C "$SELFTEST_SOURCE" diff -z --name-only --no-renames HEAD | (cd "$1" && xargs -0r touch -c)
}

# install_and_remove SOURCE
install_and_remove() {
	flags=
	borrow_objects "$1" || flags=CFLAGS=-O0
	make -s -j2 -C "$1" install "PREFIX=$PWD/prefix" ${flags:+"$flags"} >make.log
	rm -rf "$1"
	run prefix/bin/fallowctl run grep -c "$PWD/prefix/lib/libfallow-malloc" /proc/self/maps
	assert_eq '0 ' "$status $err"

	export PKG_CONFIG_LIBDIR="$PWD/prefix/lib/pkgconfig"
	for compiler in 'cc -x c' 'c++ -x c++'; do
		for static in '' --static; do
			# shellcheck disable=SC2046,SC2086 # Lists of words.
			$compiler $static -o client "$SELFTEST_SOURCE/selftests/install/programs/client.c" \
				$(pkg-config $static --cflags --libs fallow)
			run env "LD_LIBRARY_PATH=$PWD/prefix/lib" ./client
			assert_eq "0 $(pkg-config --modversion fallow)" "$status $out$err"
		done
	done
}

tarball_installs() {
	need_history
	make -s -C "$SELFTEST_SOURCE" dist "BUILD=$PWD"
	tar -xf fallow-*.tar.gz
	install_and_remove fallow-*/
}

clone_installs() {
	need_history
	git clone -q "file://$SELFTEST_SOURCE" clone
	install_and_remove clone
}

ktap_main tarball_installs clone_installs
