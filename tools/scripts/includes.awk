# SPDX-License-Identifier: MIT
# Reads the paths of a tree's files, and prints a line for each of their includes: the file, the
# line's number, the name as written, and the header's path if it is in the tree.

# Looks where the compiler would.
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

function list_includes(file,    line, number, words) {
	while ((getline line <file) > 0) {
		number++
		if (line ~ /^[ \t]*#[ \t]*include/ && split(line, words, /["<>]/) >= 3)
			print file, number, words[2], resolve(file, words[2])
	}
	close(file)
}

{
	files[NR] = $0
	exists[$0] = 1
}

END {
	for (i = 1; i <= NR; i++)
		list_includes(files[i])
}
