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

# forge FILE LINE...: see forge.py. Its process has one moment, unless the lines add more.
forge() {
	file=$1
	shift
	printf '%s\n' '#fallow process 7 forged' '#fallow moment 0 0 0 5 4096' "$@" |
		python3 "$SELFTEST_SOURCE/selftests/tools/forge.py" "$file"
}

# rows TABLE: each site's heading and the bytes in its row, with | after each.
rows() {
	sed -n "/<table id=$1>/,/<\\/table>/p" page | grep '<summary>' |
		sed -e 's/<\/summary>.*<\/details>//; s/<td title="\([-0-9]*\) bytes">[^<]*/ \1/g' \
			-e 's/<td>[-+0-9]*<\/td>//; s/<[^>]*>//g; s/&#60;/</g; s/&#62;/>/g; s/$/|/' | tr -d '\n'
}

# The first flame graph, as LABEL:PERCENT(CHILDREN), with each width as a share of its parent's.
flame() {
	sed -n '/<div class=flame>/,/^\(<\/div>\)*$/p' page | tr -d '\n' |
		sed -e 's/<div tabindex=-1 style="width:\([0-9]*\)[^>]*><span[^>]*>\([^<]*\)<.span>/\2:\1(/g' \
			-e 's/<div class=flame>//; s/<.div>$//; s/<.div>/)/g'
}

sites_that_read_the_same_are_one_row() {
	forge profile '3000 main;a;make;grow' '5000 main;b;make;grow' '1000 main;a;other;grow'
	"$fallowctl" report -o page profile
	assert_eq 'grow from make 8000 8000|grow from other 1000 1000|' "$(rows sites)"
	grep 'heaviest of 2 stacks.*<code>make</code><li><code>b</code>' page
}

flame_graph_gives_each_call_its_share() {
	forge profile '2048 main;b;x' '4096 main;a' '1024 main;b;y' '1024 main;b' '1 main;c;z' '0 main;d'
	"$fallowctl" report -o page profile
	assert_eq 'all: 8.00 KiB:100(main:100(a:49()b:49(x:50()y:25())))' "$(flame)"
}

interpreter_and_standard_library_do_not_hide_the_site() {
	py='main;py::serve:/srv/app/web/views.py;Eval;Call;py::<genexpr>:/srv/app/web/log.py;Eval;Concat'
	vector='std::vector<std::pair<int, double>, std::allocator<int> >'
	forge profile "3000 $py" \
		"2000 main;shop::add($vector&);void $vector::grow<int>(int);std::allocate();operator new(unsigned long)" \
		'1000 main;app::load;<alloc::vec::Vec<u8> as core::clone::Clone>::clone;alloc::alloc::alloc'
	"$fallowctl" report -o page profile
	assert_eq "$(printf '%s|' 'Concat from py::<genexpr>:web/log.py 3000 3000' \
		'shop::add(…) from main 2000 2000' 'app::load from main 1000 1000')" "$(rows sites)"
	assert_match '*py::serve:web/views.py:50(py::*log.py:100(Eval:100(Concat:100())))*' "$(flame)"
	assert_match '*shop::add(…):66(void std::vector*…*::grow*(int):100())*' "$(flame)"
	grep -F 'title="shop::add(std::vector&#60;std::pair&#60;int, double&#62;' page
}

base_leaves_what_changed() {
	forge old '9000 main;cache;make' '1000 main;leak;make' '700 main;gone;make' '#fallow usage 2 100 9 9 64'
	forge new '9000 main;cache;make' '4072 main;leak;make' '1024 main;fresh;make' '#fallow usage 2 150 9 9 64'
	run "$fallowctl" report --base old new
	assert_ended 0 '*wrote new.html'
	mv new.html page
	assert_eq 'make from leak 3072 1000 4072|make from fresh 1024 0 1024|' "$(rows grew)"
	assert_eq 'make from gone -700 700 0|' "$(rows shrank)"
	assert_eq 'all: 4.00 KiB:100(main:100(fresh:25(make:100())leak:75(make:100())))' "$(flame)"
	grep -F '<dt>Change in live</dt><dd title="3396 bytes">+' page
	grep -F '<td>64</td><td title="50 bytes">+' page
	"$fallowctl" report --base new new -o page
	grep -F 'No site grew' page
	assert_no_match '*class=flame*' "$(cat page)"
}

base_is_checked_too() {
	forge old '1 main'
	forge new '2 main' '#fallow moment 1000 2 0 5 4096'
	run "$fallowctl" report --base new old
	assert_ended 0 '*warning: the base, new, is the later of the two*'
	run "$fallowctl" report --base absent new
	assert_ended 1 '*cannot open absent*'
	run "$fallowctl" report --base old new -o old
	assert_ended 1 '*old is the profile itself'
	run "$fallowctl" report --base old
	assert_ended 2 '*--base OLD NEW*'
}

# Its first moment has collections and pager's work from before the sampling.
what_does_not_apply_is_left_out() {
	forge profile '5 main' '#fallow moment 1000 5 0 5 4096'
	"$fallowctl" report -o - profile | sed '1,/<.style>/d' >page
	grep -F '<polyline class=live' page
	assert_eq '' "$(grep -iE 'collections|pager|resident|peak|whole heap' page || :)"
	forge profile
	"$fallowctl" report -o page profile
	grep -F 'No allocation was sampled' page
	assert_eq '' "$(grep -E '<svg|<table|class=flame' page || :)"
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
	run sh -c '"$0" report profile -o - >/dev/full' "$fallowctl"
	assert_ended 1 '*cannot write to standard output*'
	run "$fallowctl" report profile -o /dev/full
	assert_ended 1 '*cannot write /dev/full: No space left on device'
}

ktap_main \
	peak_and_allocated_bytes_are_each_sites_own \
	names_and_command_lines_stay_text \
	sites_that_read_the_same_are_one_row \
	flame_graph_gives_each_call_its_share \
	interpreter_and_standard_library_do_not_hide_the_site \
	base_leaves_what_changed \
	base_is_checked_too \
	what_does_not_apply_is_left_out \
	what_is_not_a_profile_is_refused
