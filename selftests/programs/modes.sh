# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# Runs a script's job on glibc and in each of Fallow's modes, and demands the same output.
#
# The script defines job(), which starts the program under test through hosted(). It sets
# least_mib to the fresh memory that the program must draw from Fallow, and ends with modes_main.

# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

# shellcheck disable=SC2034 # The scripts use these.
jobs=$SELFTEST_SOURCE/selftests/programs/jobs
# The distribution's Python, not a version manager's wrapper that may be first on PATH.
if [ -z "${PYTHON:-}" ]; then
	PYTHON=/usr/bin/python3
	[ -x "$PYTHON" ] || PYTHON=python3
fi

# hosted COMMAND...: runs it on the allocator now under test. It replaces the calling shell, so
# that $! names the program itself; in the foreground, call it as (hosted COMMAND...).
hosted() {
	if [ "$mode" = glibc ]; then
		# Preloaded like the others, in case the program links an allocator of its own.
		exec env LD_PRELOAD=libc.so.6 "$@"
	fi
	exec env LD_PRELOAD="$SELFTEST_BUILD/libfallow-malloc.so" FALLOW_PAGER="$mode" \
		${SELFTEST_COLD:+FALLOW_COLD=0s} FALLOW_STATS="$stats/%p.json" "$@"
}

# run_job MODE OUTPUT
run_job() {
	mode=$1
	mkdir "$mode"
	# Not as a condition, which would switch set -e off inside the job.
	set +e
	(
		set -e
		cd "$mode"
		job
	) >"$2" 2>&1
	job_status=$?
	set -e
	# A skip inside the job has ended only the job.
	[ ! -e "$ktap_directory/skip" ] || exit 0
	if [ "$job_status" -ne 0 ]; then
		tail -n 40 "$2"
		fail "the job ended with status $job_status on $mode"
	fi
}

# stats_field FILE NAME
stats_field() {
	sed -n "s/.*\"$2\": *\"\{0,1\}\([a-z0-9]*\).*/\1/p" "$1"
}

# Some process of the job must have drawn its heap from Fallow, in the mode that was asked for.
assert_served() {
	for file in "$stats"/*.json; do
		[ -f "$file" ] || fail "no process left Fallow's statistics"
		fresh_mib=$(($(stats_field "$file" fresh_bytes) >> 20))
		seen_mode=$(stats_field "$file" pager_mode)
		echo "${file##*/}: $fresh_mib MiB in $seen_mode mode"
		if [ "$fresh_mib" -ge "${least_mib:?}" ] && [ "$seen_mode" = "$mode" ]; then
			return 0
		fi
	done
	fail "no process drew $least_mib MiB from Fallow in $mode mode"
}

assert_evicted() {
	grep -q '"cold_evicted_bytes": *[1-9]' "$stats"/*.json || fail 'no page was evicted'
	cp "$stats"/*.json "$SELFTEST_COLD"
}

# assert_same_as_glibc MODE
assert_same_as_glibc() {
	if grep -q -e -fsanitize=thread "$SELFTEST_BUILD/flags"; then
		skip "ThreadSanitizer must own malloc"
	fi
	need_mode "$1"

	# One run on glibc serves all of a script's tests.
	expected=$ktap_directory/glibc.out
	if [ ! -f "$expected" ]; then
		run_job glibc "$PWD/glibc.out"
		[ -s glibc.out ] || fail "the job printed nothing"
		mv glibc.out "$expected"
	fi

	stats=$PWD/stats
	mkdir "$stats"
	run_job "$1" "$PWD/fallow.out"
	if ! diff -u "$expected" fallow.out >difference; then
		head -n 60 difference
		fail "the output differs from that on glibc"
	fi
	assert_served
	[ -z "${SELFTEST_COLD:-}" ] || assert_evicted
}

same_as_glibc_in_faults_mode() {
	assert_same_as_glibc faults
}

same_as_glibc_in_uffd_mode() {
	assert_same_as_glibc uffd
}

same_as_glibc_in_thread_mode() {
	assert_same_as_glibc thread
}

same_as_glibc_in_off_mode() {
	assert_same_as_glibc off
}

modes_main() {
	for name in ${SELFTEST_MODES:-faults uffd thread off}; do
		set -- "$@" "same_as_glibc_in_${name}_mode"
	done
	ktap_main "$@"
}
