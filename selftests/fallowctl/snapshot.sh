#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl snapshot describes and checks files.
# shellcheck source=selftests/fallowctl/common.sh
. "$(dirname "$0")/common.sh"

sample=$SELFTEST_SOURCE/selftests/snapshot/version-1.snapshot

info_gives_figures_and_names() {
	run "$fallowctl" snapshot info "$sample"
	assert_eq 0 "$status"
	assert_match '*version 1, compressed*2 chunks*objects      153*' "$out"
	assert_match '*roots        "answer", "list", "row"*natives      "odd", "even"' "$out"
}

json_is_json_wherever_the_option_stands() {
	need python3
	for arguments in "--json info $sample" "info --json $sample" "info $sample --json"; do
		# shellcheck disable=SC2086 # Three words.
		assert_eq "153 ['cell', 'meta', 'row']" "$("$fallowctl" snapshot $arguments |
			python3 -c 'import json; j = json.load(open(0)); print(j["objects"], sorted(j["classes"]))')"
	done
}

verify_names_the_damaged_chunk_that_info_does_not_read() {
	run "$fallowctl" snapshot verify "$sample"
	assert_eq '0 every chunk is whole' "$status $out"
	cp "$sample" 'my file'
	printf x | dd of='my file' bs=1 seek=120 conv=notrunc status=none
	"$fallowctl" snapshot info 'my file'
	run "$fallowctl" snapshot verify 'my file'
	assert_match '1 fallowctl snapshot: my file: the chunk at offset 104 is damaged*' "$status $err"
}

mistakes_are_named() {
	run "$fallowctl" snapshot info "$fallowctl"
	assert_match '1 *not a snapshot' "$status $err"
	for arguments in '' info 'check file' 'info one two' 'verify --json file'; do
		# shellcheck disable=SC2086 # Any number of words.
		run "$fallowctl" snapshot $arguments
		assert_eq 2 "$status"
	done
}

ktap_main info_gives_figures_and_names json_is_json_wherever_the_option_stands \
	verify_names_the_damaged_chunk_that_info_does_not_read mistakes_are_named
