#!/bin/sh
# SPDX-License-Identifier: MIT
# Builds the Debian packages in a copy of the source, because dpkg wants debian/ at the top and
# writes beside it. Run it from the top of the tree.
#
#   deb.sh VERSION DIRECTORY
set -eu
umask 022

version=$1 output=$2
tree=$output/fallow-$version
# The time of the last commit, which a tarball's files have too, makes the build repeatable.
if [ -e .git ]; then
	: "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct)}"
fi
: "${SOURCE_DATE_EPOCH:=$(date -r Makefile +%s)}"

rm -rf "$tree" "$output"/*fallow*_*
mkdir -p "$tree"
cp -R CHANGELOG.md Documentation LICENSE Makefile README.md lib numa selftests tools uffd \
	tools/packaging/debian "$tree"
cd "$tree"

VERSION=$version DATE=$(date -Ru -d "@$SOURCE_DATE_EPOCH") \
	awk -f tools/scripts/fill-in.awk debian/changelog.in >debian/changelog
cat LICENSE debian/copyright.more >debian/copyright

# What the calling make was told is not for this build.
env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage --build=binary --no-sign --no-pre-clean
cd ..
rm -r "fallow-$version"
printf 'Wrote %s\n' "$PWD"/*.deb
