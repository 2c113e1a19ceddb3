# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# Takes recipes from the page on deploying.

deploying=$SELFTEST_SOURCE/Documentation/deploying.md

# recipe NAME...: writes each block whose first line is a comment that names it.
recipe() {
	for name; do
		awk -v name="$name" '
			/^```/ { is_first = !inside; inside = !inside; wanted = 0; next }
			is_first { wanted = $2 == name || $2 == name ","; is_first = 0 }
			wanted
		' "$deploying" >"$name"
		[ -s "$name" ] || fail "the page has no $name"
	done
}

# cmake_project DIRECTORY: the page's, with its two programs.
cmake_project() (
	mkdir "$1"
	cd "$1" || exit
	recipe CMakeLists.txt
	cp "$SELFTEST_SOURCE/selftests/install/programs/client.c" runtime.c
	cp "$SELFTEST_SOURCE/selftests/install/programs/service.c" .
)
