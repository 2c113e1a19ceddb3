# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034 # The scripts that source this use its variables.
# What the scripts here, and the readers', share.
# shellcheck source=selftests/fallowctl/common.sh
. "$(dirname "$0")/../fallowctl/common.sh"

helpers=$SELFTEST_BUILD/selftests/tools/helpers
blocks=$helpers/blocks
objects=$helpers/objects
MIB=1048576

# sample ARGUMENT...: into the file "stacks". 64 MiB is 4,096 samples, so a tenth is six deviations.
sample() {
	run "$fallowctl" profile -o stacks --format folded --interval 16K "$@"
	assert_ended 0 ''
}

# live TEXT [FILE]: the bytes of the stacks that have TEXT in their lines.
live() {
	grep -F -e "$1" "${2:-stacks}" | awk '{ sum += $NF } END { printf "%.0f\n", sum }'
}

# assert_near EXPECTED SEEN: within a tenth.
assert_near() {
	if [ "$(($2 * 10))" -lt "$(($1 * 9))" ] || [ "$(($2 * 10))" -gt "$(($1 * 11))" ]; then
		fail "expected about $1, got $2"
	fi
}

# start COMMAND...: sets pid once it has printed a line. It ends when descriptor 8 is closed.
start() {
	mkfifo -m 666 to from
	"$@" <to >from &
	pid=$!
	exec 8>to
	read -r _ <from
	rm to from
}

finish() {
	exec 8>&-
	wait "$pid"
}
