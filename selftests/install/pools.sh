# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2154 # run sets out, err and status.
# What single.sh and archive.sh share.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

# shellcheck disable=SC2034 # The scripts read it.
programs=$SELFTEST_SOURCE/selftests/install/programs
library=$SELFTEST_BUILD/libfallow.so.0

compile() {
	cc -D_GNU_SOURCE -fno-builtin -I"$SELFTEST_SOURCE/lib/include" "$@"
}

# compile_linked ARGUMENT...: the same, with libfallow.so.
compile_linked() {
	compile "$@" -Wl,--no-as-needed "$library" "-Wl,-rpath,$SELFTEST_BUILD"
}

# live_mib JSON
live_mib() {
	echo $(($(echo "$1" | sed -n 's/.*"live_bytes": \([0-9]*\).*/\1/p' | head -n 1) >> 20))
}

# has_one_pool PRELOADS COMMAND...: one-pool passes, and its figures are written once, and last.
has_one_pool() {
	preloads=$1
	shift
	run sh -c '"$@" | cat' - env FALLOW_STATS=/dev/stdout "LD_PRELOAD=$preloads" "$@"
	assert_match 'ready*' "$out$err"
	assert_eq '1 12 ' "$(echo "$out" | grep -c '"version"') $(live_mib "$out") $err"
}

# stat_finds_the_pool PRELOADS COMMAND...
stat_finds_the_pool() {
	preloads=$1
	shift
	mkfifo input output
	LD_PRELOAD=$preloads "$@" <input >output &
	exec 3>input
	read -r _ <output
	run "$SELFTEST_BUILD/fallowctl" stat --json $!
	exec 3>&-
	wait $!
	assert_eq '0 12' "$status $(live_mib "$out")"
}
