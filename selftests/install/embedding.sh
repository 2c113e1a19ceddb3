#!/bin/sh
# SPDX-License-Identifier: MIT
# The programs in the embedder's pages build and run as those say.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

manual=$SELFTEST_SOURCE/Documentation

pages() {
	cat "$manual/embedding.md" "$manual/code.md" "$manual/snapshots.md"
}

# Each C block is followed by a console block, whose command names its file. Writes NAME.c,
# NAME.command and NAME.out.
extract() {
	need pkg-config
	install_here
	export LD_LIBRARY_PATH="$PWD/prefix/lib"
	pages | awk '
		/^```/ { block = substr($0, 4); if (block == "c") program = ""; next }
		block == "c" { program = program $0 "\n" }
		block == "console" && /^\$ cc / {
			name = substr($3, 1, length($3) - 2)
			printf "%s", program >(name ".c")
			print substr($0, 3) >(name ".command")
			next
		}
		block == "console" { print >(name ".out") }
	'
	set -- ./*.c
	assert_eq "$(pages | grep -c '^```c$')" $#
}

examples_print_what_the_page_shows() {
	extract
	for command in ./*.command; do
		run sh "$command"
		assert_eq "0 $(cat "${command%.*}.out")" "$status $out$err"
	done
}

examples_are_free_of_warnings_and_keep_the_rules() {
	extract
	for source in ./*.c; do
		# shellcheck disable=SC2046 # A list of flags.
		cc -std=c11 -O2 -Wall -Wextra -Wpedantic -Werror "$source" \
			$(pkg-config --cflags --libs fallow)
		run env FALLOW_VERIFY=on FALLOW_STRESS=1 ./a.out
		assert_eq "0 $(cat "${source%.*}.out")" "$status $out$err"
	done
}

every_name_on_the_page_is_in_the_headers() {
	pages | grep -o 'fallow_[a-z_]*\|FALLOW_[A-Z_]*' | sort -u >names
	while read -r name; do
		grep -qrw "$name" "$SELFTEST_SOURCE/lib/include" "$manual/settings.md" ||
			fail "$name is not"
	done <names
}

fast_paths_have_the_documented_version_and_offsets() {
	install_here
	assert_match '*which are version 1.*' "$(pages)"
	cc -std=c11 -Iprefix/include -fsyntax-only \
		"$SELFTEST_SOURCE/selftests/install/programs/offsets.c"
}

ktap_main \
	examples_print_what_the_page_shows \
	examples_are_free_of_warnings_and_keep_the_rules \
	every_name_on_the_page_is_in_the_headers \
	fast_paths_have_the_documented_version_and_offsets
