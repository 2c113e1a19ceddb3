#!/bin/sh
# SPDX-License-Identifier: MIT
# Spin finds no fault in the model of concurrent marking, and finds one whenever a safeguard is taken out.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

# search [-DNAME]: tries every interleaving.
search() {
	need spin cc
	cp "$SELFTEST_SOURCE/selftests/heap/handover.pml" .
	spin "$@" -a handover.pml
	cc -DSAFETY -w -o pan pan.c
	run ./pan -m1000000
}

no_object_is_lost_or_read_too_early() {
	search
	assert_match '*errors: 0*' "$out"
	assert_eq '' "$(echo "$out" | grep -i 'too small\|not completed' || true)"
}

marker_reads_a_new_object_without_the_fence() {
	search -DNO_FENCE
	assert_match '*assertion violated (object!=4)*' "$out"
}

object_is_lost_without_shading() {
	search -DNO_SHADING
	assert_match '*assertion violated*is_over*' "$out"
}

object_is_lost_if_marking_ends_during_a_slice() {
	search -DNO_SLICE_COUNT
	assert_match '*assertion violated*is_over*' "$out"
}

ktap_main no_object_is_lost_or_read_too_early marker_reads_a_new_object_without_the_fence \
	object_is_lost_without_shading object_is_lost_if_marking_ends_during_a_slice
