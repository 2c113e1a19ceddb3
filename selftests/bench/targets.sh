#!/bin/sh
# SPDX-License-Identifier: MIT
# The suites judge made-up figures against the better of a peer's two configurations.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

# judge SUITE: prints the suite's verdicts on lines of WORKLOAD SUBJECT METRIC VALUE.
judge() {
	need python3
	PYTHONPATH=$SELFTEST_SOURCE/tools/bench run python3 -B -c '
import importlib, sys
from driver import report, results
keys = ("workload", "subject", "metric")
rows = [dict(zip(keys, words), value=float(words[3])) for words in map(str.split, sys.stdin)]
suite = importlib.import_module("suites." + sys.argv[1])
report.print_targets(list(suite.targets(results.Results(rows))))' "$1"
	assert_eq 0 "$status"
}

higher_throughput_is_the_better() {
	judge services <<-END
		redis glibc ops_per_s 100
		redis glibc:tuned ops_per_s 200
		redis fallow ops_per_s 150
	END
	assert_match '*MISSED*redis: ops_per_s*0.75*glibc:tuned*0 met, 1 missed*' "$out"
}

lower_memory_is_the_better() {
	judge malloc <<-END
		shape-buffers glibc peak_rss_mib 100
		shape-buffers glibc:tuned peak_rss_mib 1000
		shape-buffers fallow peak_rss_mib 120
	END
	assert_match '*MISSED*shape-buffers*120*<= 119*0 met, 1 missed*' "$out"
}

no_figures_meet_no_target() {
	for suite in "$SELFTEST_SOURCE"/tools/bench/suites/*.py; do
		judge "$(basename "$suite" .py)"
		assert_match '*0 met, 0 missed*' "$out"
	done
}

ktap_main higher_throughput_is_the_better lower_memory_is_the_better no_figures_meet_no_target
