#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl report.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/common.sh"

# site NAME: the bytes in its row: live, at the peak and allocated.
site() {
	grep "<summary><code>$1<" page | grep -o '[0-9]* bytes' | cut -d' ' -f1 | xargs
}

peak_and_allocated_bytes_are_each_sites_own() {
	"$fallowctl" profile -o profile --interval 16K "$blocks" shapes
	"$fallowctl" report -o page profile
	assert_eq "0 $((1024 * MIB)) $((1024 * MIB))" "$(site hold_briefly)"
	# shellcheck disable=SC2046 # Three numbers each.
	set -- $(site leak_awkward) $(site keep_between) $(site churn)
	assert_eq "$1 $1 0 0 0" "$2 $3 $5 $7 $8"
	assert_near $((64 * MIB)) "$9"
	grep -q 'leak_awkward</code> <small>blocks.c:[1-9]' page
}

names_and_command_lines_stay_text() {
	"$fallowctl" profile -o profile "$objects" samples '</code><img src=x onerror="f()">'
	run "$fallowctl" report profile
	assert_ended 0 '*wrote profile.html'
	assert_eq '' "$(grep -E '<(img|script|i>|link)|https?:' profile.html || :)"
	grep -qF '&#60;/code&#62;&#60;img src=x onerror=&#34;f()&#34;&#62;' profile.html
	grep -q 'of class cell.*keep_cells' profile.html
	"$fallowctl" profile -o names --interval 4K "$objects" exhaust
	"$fallowctl" report names -o - | grep -qF 'of class Planted &#34;&#60;b&#62;&#34; '
	grep -qF 'inner;&#60;script&#62;alert(1)&#60;/script&#62;</code> <small>&#60;i&#62;lib.lisp:7' \
		profile.html
	grep -q 'rect class=collections' profile.html
	assert_eq "$(cat profile.html)" "$("$fallowctl" report profile -o -)"
}

refused() {
	run "$fallowctl" report "$1"
	assert_ended 1 "*$2"
	[ ! -e "$1.html" ] || fail "there is a page for $1"
}

what_is_not_a_profile_is_refused() {
	"$fallowctl" profile -o profile "$blocks" leak
	head -c 300 profile >short
	echo 'main;f 1' >folded
	printf '\062\000' | gzip >foreign
	gzip -dc <profile | head -c -1 | gzip >torn
	: >empty
	refused absent 'cannot open absent: No such file or directory'
	refused . 'cannot read .: Is a directory'
	refused empty 'it is empty'
	refused short 'it is cut short'
	refused folded 'it is not compressed with gzip'
	refused foreign 'another program wrote it'
	refused torn 'a field runs past its message'
	run "$fallowctl" report profile -o ./profile
	assert_ended 1 '*is the profile itself'
	run "$fallowctl" report profile -o /dev/full
	assert_ended 1 '*cannot write /dev/full: No space left on device'
}

ktap_main \
	peak_and_allocated_bytes_are_each_sites_own \
	names_and_command_lines_stay_text \
	what_is_not_a_profile_is_refused
