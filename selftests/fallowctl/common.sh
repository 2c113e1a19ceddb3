# SPDX-License-Identifier: MIT
# shellcheck shell=sh disable=SC2034 # The scripts that source this use its variables.
# What the scripts here share.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

if grep -q fsanitize=thread "$SELFTEST_BUILD/flags"; then
	printf 'KTAP version 1\n1..0 # SKIP ThreadSanitizer must own malloc\n'
	exit 4
fi

unset LD_PRELOAD PYTHONMALLOC
export LC_ALL=C
fallowctl=$SELFTEST_BUILD/fallowctl
preload=$(realpath "$SELFTEST_BUILD/libfallow-malloc.so")
helpers=$SELFTEST_BUILD/selftests/fallowctl/helpers
# Prints the name of the library that serves its malloc.
server=$helpers/malloc_server

# compile OUTPUT SOURCE-TEXT [FLAG...]
compile() {
	output=$1 text=$2
	shift 2
	printf '%s\n' "$text" >source.c
	cc -w -o "$output" source.c "$@"
}

compile_static() {
	compile "$1" 'int main(void) { return 0; }' -static || skip 'there is no static C library'
}

# script NAME LINE...
script() {
	name=$1
	shift
	printf '%s\n' "$@" >"$name"
	chmod +x "$name"
}

# copy_build DIRECTORY
copy_build() {
	mkdir "$1"
	cp "$fallowctl" "$preload" "$SELFTEST_BUILD/libfallow.so.0" "$1"
	chmod -R a+rX . "$1"
}

# preloads_under COMMAND...: the file names in the LD_PRELOAD that COMMAND passes on.
preloads_under() {
	"$@" printenv LD_PRELOAD | sed 's|[^:]*/||g; s/:/ /g'
}

need_root() {
	[ "$(id -u)" -eq 0 ] || skip 'needs root'
}

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

# json FILE EXPRESSION: prints a Python expression of j, the parsed file.
json() {
	python3 -c 'import json, sys
j = json.load(open(sys.argv[1], encoding="utf-8"))
print(eval(sys.argv[2]))' "$@"
}

# compare ARGUMENT...: one unwarmed round, unless the arguments say otherwise.
compare() {
	run "$fallowctl" compare --runs 1 --warm-up 0 "$@"
}

# assert_ended STATUS STDERR-PATTERN
assert_ended() {
	assert_eq "$1" "$status"
	assert_match "$2" "$err"
}
