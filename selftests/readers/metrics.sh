#!/bin/sh
# SPDX-License-Identifier: MIT
# Prometheus's promtool checks the metrics of fallowctl stat.
# shellcheck source=selftests/tools/common.sh
. "$(dirname "$0")/../tools/common.sh"

export PATH="$PATH:$SELFTEST_BUILD/cache/readers/bin"

# check ARGUMENT...: promtool fails on a missing HELP line or a name against its conventions, too.
check() {
	for format in --prometheus --openmetrics; do
		"$fallowctl" stat "$format" "$@" -o app.prom
		run promtool check metrics <app.prom
		assert_eq '0 ' "$status $out$err"
		assert_eq '' "$(grep -v '^#' app.prom | sed 's/ [^ ]*$//' | sort | uniq -d)"
	done
}

promtool_accepts_one_process_of_any_name() {
	name=$(printf 'a"\\\n\377\303\251')
	cp "$helpers/pool" "$name"
	start "$fallowctl" run "./$name" alone
	check "$pid"
	assert_eq 1 "$(grep -c '^fallow_live_bytes{' app.prom)"
	finish
}

# shellcheck disable=SC2016 # The inner shell expands them.
promtool_accepts_a_tree_in_which_not_all_run_fallow() {
	start sh -c '"$0" run "$1"; exit' "$fallowctl" "$helpers/pool"
	check --tree "$pid"
	assert_eq '5 4' "$(grep -c '^fallow_pss_bytes{' app.prom) $(grep -c '^fallow_live_bytes{' app.prom)"
	finish
}

ktap_main promtool_accepts_one_process_of_any_name promtool_accepts_a_tree_in_which_not_all_run_fallow
