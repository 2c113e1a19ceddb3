#!/bin/sh
# SPDX-License-Identifier: MIT
# Help, version and mistakes on the command line.
# shellcheck source=selftests/fallowctl/common.sh disable=SC2016 # Inner shells expand them.
. "$(dirname "$0")/common.sh"

every_subcommand_has_help_and_version() {
	version=$(sed -n 's/.*define FALLOW_VERSION "\(.*\)"/\1/p' \
		"$SELFTEST_SOURCE/lib/include/fallow/version.h")
	for subcommand in '' run doctor compare stat trim profile report snapshot; do
		run "$fallowctl" ${subcommand:+"$subcommand"} --help
		assert_ended 0 ''
		assert_match "Usage: fallowctl $subcommand*" "$out"
		run "$fallowctl" ${subcommand:+"$subcommand"} --version
		assert_eq "0 fallowctl $version" "$status $out"
	done
}

every_option_is_in_the_manual() {
	manual=$(sed 's/\\-/-/g' "$SELFTEST_SOURCE/Documentation/man/fallowctl.1")
	for subcommand in run doctor compare stat trim profile report snapshot; do
		for option in $("$fallowctl" "$subcommand" --help | grep -o -e '--[a-z][a-z-]*'); do
			assert_match "*$option*" "$manual"
		done
	done
}

# misuse MESSAGE-PATTERN ARGUMENT...
misuse() {
	pattern=$1
	shift
	run "$fallowctl" "$@"
	assert_ended 2 "fallowctl*: *$pattern*Try 'fallowctl*--help'."
	assert_eq '' "$out"
}

mistakes_are_named_and_exit_with_2() {
	misuse 'name a subcommand'
	misuse "unknown subcommand 'walk'" walk
	misuse "'--fast'" run --fast true
	misuse "'--limit' requires an argument" run --limit
	misuse 'name a command' run --
	misuse 'name a command' compare
	misuse 'cannot be empty' compare --json ' ' true
	misuse "unexpected argument 'now'" doctor now
}

bad_comparison_options_are_named() {
	for runs in 0 -1 2x '' 99999999999999999999; do
		misuse "--runs*'$runs'" compare --runs "$runs" true
	done
	for size in -1M 12Q M '' nan 1e30 99999999T 1MBs; do
		misuse "--warm-up*'$size'" compare --warm-up "$size" true
	done
	for peer in name name= =library a,b=library; do
		misuse "--peer*'$peer'" compare --peer "$peer" true
	done
	for subject in name name= name=glibc,VARIABLE name=glibc,=1; do
		misuse "--subject*'$subject'" compare --subject "$subject" true
	done
	misuse "unknown subject 'hoard'*jemalloc" compare --subjects glibc,hoard true
	misuse "unknown subject 'hoard'" compare --subject mine=hoard,A=1 true
	misuse "'glibc' twice" compare --subjects glibc,glibc true
}

lost_output_is_a_failure() {
	run sh -c '"$0" doctor >/dev/full' "$fallowctl"
	assert_ended 1 '*cannot write to standard output*'
}

ktap_main \
	every_subcommand_has_help_and_version \
	every_option_is_in_the_manual \
	mistakes_are_named_and_exit_with_2 \
	bad_comparison_options_are_named \
	lost_output_is_a_failure
