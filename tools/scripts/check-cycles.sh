#!/bin/sh
# SPDX-License-Identifier: MIT
# Checks that no two modules depend on each other, however indirectly. A module is a source file
# and the header of the same name. It depends on what it includes and, since a shared header could
# hide that, on whatever defines a symbol that its object uses. Run it from the top of the tree.
#
#   tools/scripts/check-cycles.sh [FOLDER-OF-OBJECTS]
set -eu

sources=$(find . \( -path ./build -o -path ./selftests -o -path ./Documentation \) -prune -o \
	-type f \( -name '*.[ch]' -o -name '*.cc' \) -print | sed 's|^\./||' | sort)

# Each of these prints a module and one that it depends on, a pair to a line.
includes() {
	echo "$sources" | awk -f "$(dirname "$0")/includes.awk" |
		awk '$4 != "" { sub(/\.[a-z]+$/, "", $1); sub(/\.[a-z]+$/, "", $4); print $1, $4 }'
}

# The preloads define the C library's names, but a call to malloc() is no call to them. Each
# benchmark is a program of its own, and they use the same names.
symbols() (
	cd "$1"
	for source in $sources; do
		case $source in *.h | tools/bench/*) continue ;; esac
		[ ! -e "${source%.*}.o" ] || echo "${source%.*}.o"
	done | xargs nm --portability --print-file-name --extern-only | awk '
		{ module = $1; sub(/\.o:$/, "", module) }
		$3 == "U" || $3 == "w" { used[module, $2]; next }
		module !~ /preload\// { owner[$2] = module }
		END {
			for (pair in used)
				if (split(pair, part, SUBSEP) && part[2] in owner)
					print part[1], owner[part[2]]
		}'
)

pairs=$(includes)
[ $# -eq 0 ] || pairs="$pairs $(symbols "$1")"
echo "$pairs" | LC_ALL=C tsort >/dev/null
