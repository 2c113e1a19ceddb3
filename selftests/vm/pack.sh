#!/bin/sh
# SPDX-License-Identifier: MIT
# Lays out a guest's root directory: busybox, numactl, the selftests' sources, a build, and every
# library that those need.
#
#   pack.sh ROOT BUILD DEBIAN-ARCHITECTURE TOOLCHAIN-PREFIX COLLECTION...
set -eu

here=$(cd "$(dirname "$0")" && pwd)
root=$1
build=$2
architecture=$3
cross=$4
shift 4

# Opened at run time, so that no program's header names them. glibc unwinds through libgcc_s.
OPENED_PACKAGES='libnuma1 libzstd1 libxxhash0 liburing2'
OPENED_PACKAGES="$OPENED_PACKAGES libunwind8 libdw1 libelf1 zlib1g liblzma5 libbz2-1.0"
OPENED_LIBRARIES='libgcc_s.so.1'

add_packages() {
	for package; do
		unpacked=$("$here/fetch.sh" "$architecture" "$package")
		find "$unpacked" ! -type d -path '*/bin/*' -exec cp -P -t "$root/bin" {} +
		find "$unpacked" ! -type d -name 'lib*.so*' -exec cp -P -t "$root/lib" {} +
	done
}

add_build() {
	mkdir -p "$root/fallow/build/selftests"
	cp -R "$here/.." "$root/fallow/selftests"
	find "$build/" -maxdepth 1 ! -type d ! -name '*-musl.*' \( -name '*.so*' -o -perm -u+x \) \
		-exec cp -P -t "$root/fallow/build" {} +
	cp "$build/selftests/kselftest-list.txt" "$root/fallow/build/selftests"
	for collection; do
		[ ! -d "$build/selftests/$collection" ] ||
			cp -R "$build/selftests/$collection" "$root/fallow/build/selftests"
	done
}

# headers READELF-OPTION: readelf also fails for each script that it is given.
headers() {
	find "$root/bin" "$root/lib" "$root/fallow/build" -type f \
		-exec "${cross}readelf" --wide "$1" {} + 2>/dev/null || true
}

# add_library NAME [DIRECTORY]: the copy that the build was linked against.
add_library() {
	path=$("${cross}gcc" -print-file-name="$1")
	if [ ! -f "$path" ]; then
		echo "$0: ${cross}gcc cannot find $1" >&2
		exit 1
	fi
	mkdir -p "$root${2:-/lib}"
	cp -L "$path" "$root${2:-/lib}"
}

missing_libraries() {
	for name in $(headers --dynamic | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' | sort -u); do
		[ "$(find "$root/lib" "$root/fallow/build" -name "$name")" ] || echo "$name"
	done
}

add_libraries() {
	for loader in $(headers --segments | sed -n 's/.*interpreter: \(.*\)\]/\1/p' | sort -u); do
		add_library "${loader##*/}" "${loader%/*}"
	done
	missing=$OPENED_LIBRARIES
	while [ "$missing" ]; do
		for library in $missing; do
			add_library "$library"
		done
		missing=$(missing_libraries)
	done
}

mkdir -p "$root/bin" "$root/lib" "$root/usr" "$root/etc" "$root/proc" "$root/sys" "$root/dev" \
	"$root/tmp"
ln -s ../bin ../lib "$root/usr"
printf '%s\n' root:x:0:0::/:/bin/sh nobody:x:65534:65534::/:/bin/sh >"$root/etc/passwd"
cp "$here/init.sh" "$root/init"
ln -s busybox "$root/bin/sh"
# shellcheck disable=SC2086 # One word a package.
add_packages busybox numactl $OPENED_PACKAGES
add_build "$@"
add_libraries
chmod -R a+rX "$root"
