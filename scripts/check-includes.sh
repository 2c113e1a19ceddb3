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
lib/preload lib/refs lib/code lib/trace lib/store
lib/heap lib/malloc
lib/libgc lib/snapshot lib/backtrace lib/dump lib/cold
tools/fallowctl tools/bench'

find . -path ./build -prune -o -type f \( -name '*.[ch]' -o -name '*.cc' \) -print |
	sed 's|^\./||' | sort | LAYERS=$layers awk '
	function part_of(path,    part) {
		for (part in layer)
			if (index(path, part "/") == 1)
				return part
		return ""
	}

	# Looks where the compiler would. A header that is not in the tree gives "".
	function resolve(file, name,    directory) {
		directory = file
		sub(/[^\/]*$/, "", directory)
		if ((directory name) in exists)
			return directory name
		if (("lib/" name) in exists)
			return "lib/" name
		if (("lib/include/" name) in exists)
			return "lib/include/" name
		return name in exists ? name : ""
	}

	function complain(place, text) {
		print place ": " text
		failed = 1
	}

	function check_include(file, place, name,    header, from, to) {
		if (name ~ /(^|\/)\.\.?\//)
			return complain(place, "\"" name "\" must be named without . or ..")
		header = resolve(file, name)
		from = part_of(file)
		to = part_of(header)
		if (header != "" && to != from && (to == "" || layer[to] >= layer[from]))
			complain(place, from " includes " header ", which is not in a lower layer")
	}

	function check_file(file,    line, number, words) {
		if (part_of(file) == "")
			return complain(file, "is in no layer")
		while ((getline line <file) > 0) {
			number++
			if (line ~ /^[ \t]*#[ \t]*include/ && split(line, words, /["<>]/) >= 3)
				check_include(file, file ":" number, words[2])
		}
		close(file)
	}

	BEGIN {
		for (row = split(ENVIRON["LAYERS"], rows, "\n"); row > 0; row--)
			for (column = split(rows[row], parts, " "); column > 0; column--)
				layer[parts[column]] = row
	}

	{
		files[NR] = $0
		exists[$0] = 1
	}

	END {
		for (i = 1; i <= NR; i++)
			if (files[i] !~ /^(selftests|Documentation)\//)
				check_file(files[i])
		exit failed
	}' >&2
