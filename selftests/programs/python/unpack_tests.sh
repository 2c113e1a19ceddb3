#!/bin/sh
# SPDX-License-Identifier: MIT
# Unpacks the distribution's regression tests for a Python, without installing them, and prints
# the directory to put on PYTHONPATH: unpack_tests.sh PYTHON CACHE
set -eu

python=$1
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
library=$("$python" -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
package=libpython$version-testsuite
unpacked=$2/$package

die() {
	echo "$*" >&2
	exit 1
}

if [ -f "$library/test/test_dict.py" ]; then
	echo "$library"
	exit 0
fi

if [ ! -d "$unpacked" ]; then
	command -v apt-get >/dev/null || die "$python lacks its test package"
	mkdir -p "$2"
	scratch=$(mktemp -d "$unpacked.XXXXXX")
	trap 'rm -rf "$scratch"' EXIT
	cd "$scratch"

	# The archive drops old revisions, so the one that matches the interpreter may be gone.
	installed=$(dpkg-query -W -f '${Version}' "python$version" 2>/dev/null) || true
	apt-get download "$package=$installed" >log 2>&1 || apt-get download "$package" >log 2>&1 ||
		die "cannot download $package: $(tail -n 1 log)"
	dpkg -x ./*.deb files

	# The package only adds to these two, whose other halves come with the interpreter.
	mkdir merged
	for root in "$library" "files/usr/lib/python$version"; do
		for part in test ctypes; do
			[ ! -d "$root/$part" ] || cp -R "$root/$part" merged
		done
	done
	mv merged "$unpacked"
fi
echo "$unpacked"
