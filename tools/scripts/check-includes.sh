#!/bin/sh
# SPDX-License-Identifier: MIT
# Checks that each part includes only its own headers and those of lower layers. Run it from the
# top of the tree. The selftests may include anything, and nothing may include them.
set -u

# One layer a line, the lowest first.
layers='lib/include
lib/base
lib/service
numa
uffd
lib/region
lib/refs lib/code lib/profile lib/store
lib/gc lib/cold
lib/heap lib/malloc lib/preload
lib/libgc lib/snapshot lib/backtrace lib/dump
lib/malloc/preload tools/fallowctl tools/bench'

files=$(find . -path ./build -prune -o -type f \( -name '*.[ch]' -o -name '*.cc' \) -print |
	sed 's|^\./||' | sort)

{
	echo "$files"
	echo "$files" | awk -f "$(dirname "$0")/includes.awk"
} | LAYERS=$layers awk '
	function part_of(path,    part, longest) {
		for (part in layer)
			if (index(path, part "/") == 1 && length(part) > length(longest))
				longest = part
		return longest
	}

	function complain(place, text) {
		print place ": " text
		failed = 1
	}

	function check_include(from, place, name, header,    to) {
		if (name ~ /(^|\/)\.\.?\//)
			return complain(place, "\"" name "\" must be named without . or ..")
		to = part_of(header)
		if (header != "" && to != from && (to == "" || layer[to] >= layer[from]))
			complain(place, from " includes " header ", which is not in a lower layer")
	}

	BEGIN {
		for (row = split(ENVIRON["LAYERS"], rows, "\n"); row > 0; row--)
			for (column = split(rows[row], parts, " "); column > 0; column--)
				layer[parts[column]] = row
	}

	/^(selftests|Documentation)\// { next }
	NF == 1 && part_of($1) == "" { complain($1, "is in no layer") }
	NF > 1 && part_of($1) != "" { check_include(part_of($1), $1 ":" $2, $3, $4) }
	END { exit failed }' >&2
