#!/bin/sh
# SPDX-License-Identifier: MIT
# Unpacks the newest Debian 12 package whose name matches a pattern, and prints where. It keeps
# package lists of its own, installs nothing, and needs no network once the package is cached.
#
#   fetch.sh ARCHITECTURE PATTERN [PATH...]    unpacks only the PATHs, if any are given
set -euf

SUITE=bookworm
KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

die() {
	echo "$0: $*" >&2
	exit 1
}

# system_mirror LABEL
system_mirror() {
	# shellcheck disable=SC2016 # apt expands it.
	apt-get indextargets --format '$(REPO_URI)' "Label: $1" | head -n 1
}

private() {
	tool=$1
	shift
	"$tool" -qq -o Dir::State="$state" -o Dir::State::status=/dev/null \
		-o Dir::Cache="$state" -o Dir::Etc::SourceList="$state/sources.list" \
		-o Dir::Etc::SourceParts=/dev/null -o Acquire::Languages=none -o Acquire::Retries=3 \
		-o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
		-o APT::Sandbox::User="$(id -un)" -o Dir::Cache::pkgcache=pkgcache.bin \
		-o APT::Default-Release= "$@"
}

# A mirror drops a kernel soon after the next one appears, so lists older than an hour are stale.
update_lists() {
	[ -z "$(find "$state/updated" -mmin -60 2>/dev/null)" ] || return 0
	mirror=${SELFTEST_MIRROR:-$(system_mirror Debian)}
	[ "$mirror" ] || die "apt knows no Debian mirror; run apt-get update, or set SELFTEST_MIRROR"
	security=$(system_mirror Debian-Security)
	mkdir -p "$state/lists/partial"
	cat >"$state/sources.list" <<-END
		deb [signed-by=$KEYRING] $mirror $SUITE main
		deb [signed-by=$KEYRING] ${security:-${mirror%/}-security} $SUITE-security main
	END
	private apt-get update --error-on=any >&2
	touch "$state/updated"
}

# unpack PATH...
unpack() {
	package=$(private apt-cache pkgnames | grep -x "$pattern" | sort -V | tail -n 1)
	[ "$package" ] || die "Debian's $SUITE has no $architecture package like $pattern"
	echo "# fetching $package for $architecture" >&2
	work=$state/work
	rm -rf "$work"
	mkdir -p "$work/root"
	cd "$work"
	private apt-get download "$package" >&2
	# Stopping at the first match spares unpacking a kernel's modules.
	dpkg-deb --fsys-tarfile "$(find . -name '*.deb')" 2>errors |
		tar -x -C root --no-same-owner --wildcards ${1:+--occurrence=1} "$@" ||
		die "cannot unpack $package: $(cat errors)"
	mv root "$target"
	rm -rf "$work"
}

[ $# -ge 2 ] || die "usage: $0 ARCHITECTURE PATTERN [PATH...]"
architecture=$1
pattern=$2
shift 2
cache=${SELFTEST_CACHE:-$(dirname "$0")/../../build/cache}/vm/$architecture
mkdir -p "$cache"
cache=$(cd "$cache" && pwd)
state=$cache/apt
target=$cache/$(printf %s "$pattern" | sed 's/\[[^]]*\]//g; s/[\\*]//g; s/\.*--*/-/g')

exec 9>"$cache/lock"
flock 9
if [ ! -d "$target" ]; then
	command -v apt-get >/dev/null || die "the guests come from Debian's packages, through apt-get"
	update_lists
	unpack "$@"
fi
echo "$target"
