# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# What the scripts here share.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

if grep -q fsanitize "$SELFTEST_BUILD/flags"; then
	printf 'KTAP version 1\n1..0 # SKIP a sanitizer build is not for installing\n'
	exit 4
fi

unset LD_PRELOAD LD_LIBRARY_PATH MAKEFLAGS MAKELEVEL PREFIX DESTDIR BINDIR LIBDIR INCLUDEDIR MANDIR
unset PKGCONFIGDIR PKG_CONFIG_PATH PKG_CONFIG_SYSROOT_DIR

# in_source ARGUMENT...: runs make on the build as it stands, whatever flags it was made with.
in_source() {
	make --no-print-directory -C "$SELFTEST_SOURCE" --old-file=all --old-file=musl \
		"BUILD=$(realpath --relative-to="$SELFTEST_SOURCE" "$SELFTEST_BUILD")" "$@"
}

# install_here: installs under ./prefix, where pkg-config will look.
install_here() {
	in_source install "PREFIX=$PWD/prefix"
	export PKG_CONFIG_LIBDIR="$PWD/prefix/lib/pkgconfig"
}
