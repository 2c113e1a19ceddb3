#!/bin/sh
# SPDX-License-Identifier: MIT
# Programs that link libgc print the same on Fallow's collector, however often it runs.
# shellcheck source=selftests/fallowctl/common.sh
. "$(dirname "$0")/../fallowctl/common.sh"

jobs=$SELFTEST_SOURCE/selftests/libgc/jobs
workloads=$SELFTEST_SOURCE/tools/bench/libgc

collections() {
	cat stats.* | tr , '\n' | awk -F: '/_collections"/ { sum += $2 } END { print sum + 0 }'
	rm stats.*
}

# same_as_libgc STRESS COMMAND...: with the collector alone, and then with malloc too and a
# collection after every STRESS allocations.
same_as_libgc() {
	stress=$1
	shift
	export HOME="$PWD" FALLOW_STATS="$PWD/stats.%p"
	"$@" >expected
	[ -s expected ] || fail "$1 printed nothing"
	head -n 20 expected
	LD_PRELOAD=$SELFTEST_BUILD/libfallow-gc.so "$@" >seen
	cmp expected seen
	rm stats.*
	FALLOW_STRESS=$stress "$fallowctl" run --gc "$@" >seen
	cmp expected seen
	count=$(collections)
	echo "$count collections"
	[ "$count" -ge 100 ] || fail "only $count collections under stress"
}

w3m_renders_a_large_page() {
	need w3m
	awk 'BEGIN {
		for (i = 0; i < 600; i++) {
			printf "<h2>Part %d</h2><p>Some <b>bold &amp; <a href=#%d>linked</a></b> text<table border>", i, i
			for (j = 0; j < 8; j++)
				printf "<tr><td>%d<td colspan=%d><ul><li>%d<li>%x</ul>", j, 1 + j % 2, i * j, i
			print "</table>"
		}
	}' >page.html
	same_as_libgc 3000 w3m -dump -cols 100 page.html
}

poke_maps_records() {
	need poke
	same_as_libgc 10000 poke -q -L "$jobs/records.pk"
}

crystal_program_has_fibers_threads_and_finalizers() {
	need crystal
	# The compiler links libgc too.
	CRYSTAL_CACHE_DIR=$PWD "$fallowctl" run --gc crystal build --no-debug "$jobs/features.cr"
	same_as_libgc 1000 ./features
	assert_no_match '*false*' "$(cat seen)"
}

nix_evaluates_a_set_of_packages() {
	need nix-instantiate
	same_as_libgc 3000 nix-instantiate --store dummy:// --eval "$workloads/packages.nix" \
		--arg count 3000 --arg systems 2
}

# The filter runs on a coroutine's stack, and makes enough garbage there for several collections.
nix_filters_a_source() {
	need nix-instantiate
	mkdir source
	for name in $(seq 12); do
		echo "$name" >"source/$name"
	done
	set -- nix-instantiate --store "$PWD/store" --option substituters '' --read-write-mode --eval -E \
		'let sum = builtins.foldl'"'"' (total: item: total + item.n) 0;
		in builtins.filterSource (path: type: sum (builtins.genList (n: { inherit n; }) 50000) > 0) ./source'
	HOME=$PWD "$@" >expected
	HOME=$PWD GC_INITIAL_HEAP_SIZE=4M FALLOW_STATS=$PWD/stats.%p LD_PRELOAD=$SELFTEST_BUILD/libfallow-gc.so "$@" >seen
	chmod -R u+w store
	cmp expected seen
	[ "$(collections)" -ge 3 ]
}

asymptote_draws() {
	need asy
	# shellcheck disable=SC2016 # The inner shell expands it.
	same_as_libgc 10000 sh -c 'asy -noV -f eps "$0" && grep -v CreationDate curves.eps' \
		"$jobs/curves.asy"
}

ecl_has_threads_weak_tables_and_a_compiler() {
	need ecl
	same_as_libgc 5000 ecl --norc --shell "$jobs/features.lisp"
	assert_no_match '*NIL*' "$(cat seen)"
}

guile_has_threads_weak_tables_and_guardians() {
	need guile
	same_as_libgc 2000 guile --no-auto-compile "$jobs/features.scm"
	assert_no_match '*#f*' "$(cat seen)"
}

guile_compiles_a_module() {
	need guile
	same_as_libgc 30000 guile --no-auto-compile "$workloads/compile.scm" ice-9/q.scm
}

ktap_main \
	w3m_renders_a_large_page \
	poke_maps_records \
	crystal_program_has_fibers_threads_and_finalizers \
	nix_evaluates_a_set_of_packages \
	nix_filters_a_source \
	asymptote_draws \
	ecl_has_threads_weak_tables_and_a_compiler \
	guile_has_threads_weak_tables_and_guardians \
	guile_compiles_a_module
