#!/bin/sh
# SPDX-License-Identifier: MIT
# Redis holds the same data on Fallow, and a dump forked under load restores it.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=32

client() {
	redis-cli -s socket "$@"
}

# await COMMAND...: polls until it succeeds. The runner's time limit is the only deadline.
await() {
	until "$@"; do
		kill -0 "$server" 2>/dev/null || fail "the server died: $(cat server.log)"
		sleep 0.05
	done
}

is_serving() {
	[ "$(client ping 2>/dev/null)" = PONG ]
}

has_saved() {
	client info persistence | grep -q '^rdb_bgsave_in_progress:0'
}

start_server() {
	hosted ./redis-server redis.conf >server.log 2>&1 &
	server=$!
	trap 'kill "$server"' EXIT
	await is_serving
}

stop_server() {
	client shutdown nosave
	trap - EXIT
	wait "$server" || fail "the server ended with status $?: $(cat server.log)"
}

# commands FIRST LAST: writes to those keys in values of every kind, and deletes some.
commands() {
	awk -v first="$1" -v last="$2" 'BEGIN {
		filler = sprintf("%01000d", first)
		for (key = first; key <= last; key++) {
			printf "SET text:%d %s\r\n", key, substr(filler, 1 + key * 7919 % 1000)
			printf "HSET hash:%d field:%d %d\r\n", key % 5000, key, first
			printf "ZADD ranks:%d %d member:%d\r\n", key % 20, key * 31 % 1009, key
			printf "RPUSH list:%d item:%d\r\n", key % 100, key
			printf "SADD set:%d %d\r\n", key % 50, key
			printf "APPEND log %s\r\n", substr(filler, 1, 100)
			if (key % 3 == 0)
				printf "UNLINK text:%d\r\n", key - 1
		}
	}'
}

job() {
	need redis-check-rdb redis-cli
	# One binary is both the checker and the server, and goes by the name that it is called.
	ln -s "$(command -v redis-check-rdb)" redis-server
	printf '%s\n' 'port 0' 'unixsocket socket' 'save ""' >redis.conf
	# Redis 7 wants permission for DEBUG, and Redis 6 rejects the directive that gives it.
	./redis-server --version | grep -q ' v=6\.' || echo 'enable-debug-command yes' >>redis.conf

	start_server
	commands 1 60000 | client --pipe
	saved=$(client debug digest)
	assert_match '*[1-9a-f]*' "$saved"
	assert_no_match '*[!0-9a-f]*' "$saved"
	# In one stream, so that the parent rewrites its heap while the child dumps it.
	{
		printf 'BGSAVE\r\nUNLINK ranks:1 list:1 log\r\n'
		commands 40000 70000
	} | client --pipe
	await has_saved
	client info persistence | grep '^rdb_last_bgsave_status:ok'
	echo "saved $saved, and went on to $(client debug digest) in $(client dbsize) keys"
	stop_server

	redis-check-rdb dump.rdb >check.log || fail "the dump is corrupt: $(cat check.log)"
	start_server
	assert_eq "$saved" "$(client debug digest)"
	stop_server
}

modes_main
