#!/bin/sh
# SPDX-License-Identifier: MIT
# A trial of the services suite measures the right processes, and always ends its server.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

python=/usr/bin/python3
launcher=$SELFTEST_SOURCE/tools/bench/services/launch.sh
export PYTHONPATH="$SELFTEST_SOURCE/selftests/bench"

# prepare CLASS
prepare() {
	"$python" -c 'import psutil' || skip "psutil is not installed"
	export PIDS="$PWD/pids"
	service=mock_service:$1
	"$launcher" "$python" prepare "$service" "$PWD"
}

# trial ACTION: runs it on Fallow.
trial() {
	run env LD_PRELOAD="$SELFTEST_BUILD/libfallow-malloc.so" COMPARE_METRICS="$PWD/metrics" \
		GLIBC_TUNABLES=glibc.malloc.hugetlb=1 "$launcher" "$python" "$1" "$service" "$PWD"
}

is_gone() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# eventually COMMAND...
eventually() {
	for _ in $(seq 200); do
		"$@" && return
		sleep 0.05
	done
	fail "never true: $*"
}

assert_server_ended() {
	read -r server worker <pids
	eventually is_gone "$server"
	eventually is_gone "$worker"
}

# The server and its worker share 32 MiB of anonymous memory and 64 MiB of a shared mapping.
shared_pages_count_once() {
	prepare Sound
	trial memory
	assert_eq 0 "$status"
	cat metrics
	awk '{ mib[$1] = $2 }
		END {
			anonymous = mib["idle_anon_mib"]
			mapped = mib["idle_pss_mib"] - anonymous
			exit !(anonymous >= 32 && anonymous < 64 && mapped >= 64 && mapped < 96)
		}' metrics
	assert_server_ended
}

wrong_answer_fails() {
	prepare Wrong
	trial throughput
	assert_eq 1 "$status"
	assert_match '*the answer is 41 and should be 42*' "$err"
	assert_server_ended
}

server_on_another_allocator_fails() {
	prepare Unloaded
	trial throughput
	assert_eq 1 "$status"
	assert_match "*maps ?'libc'?, not *libfallow*" "$err"
}

failure_to_start_shows_the_log() {
	prepare Stillborn
	trial throughput
	assert_eq 1 "$status"
	assert_match '*ended with status 3*no configuration*' "$err"
}

interrupt_ends_the_server() {
	prepare Stalled
	"$launcher" "$python" throughput "$service" "$PWD" &
	eventually test -s pids
	kill $!
	wait $! || true
	assert_server_ended
}

ktap_main shared_pages_count_once wrong_answer_fails server_on_another_allocator_fails \
	failure_to_start_shows_the_log interrupt_ends_the_server
