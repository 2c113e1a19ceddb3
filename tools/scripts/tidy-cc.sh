#!/bin/sh
# SPDX-License-Identifier: MIT
# Stands in for the compiler and runs clang-tidy before it, so that each file is checked with its
# own flags, in parallel, and again only when it or one of its headers has changed.
#
#   tools/scripts/tidy-cc.sh CLANG-TIDY COMPILER ARGUMENT...
set -eu

tidy=$1
compiler=$2
shift 2

# Takes the compiler's arguments, of which the source is the last.
check() {
	first=yes
	for argument; do
		[ -z "$first" ] || set --
		first=
		[ "$argument" = "$source" ] || set -- "$@" "$argument"
	done
	# Even a clean run counts the warnings that it hid in system headers.
	findings=$("$tidy" --quiet "$source" -- "$@" 2>&1) && return
	printf '%s\n' "$findings" >&2
	return 1
}

for source; do :; done
case $source in
*.c | *.cc) check "$@" ;;
esac
exec "$compiler" "$@"
