#!/bin/sh
# SPDX-License-Identifier: MIT
# Pipes a file of commands into a private Redis and checks its count of keys: redis.sh FILE KEYS.
set -eu

# Only the server runs on the allocator under test. Distributions link it to jemalloc, so glibc's
# malloc has to be preloaded like any other.
allocator=${LD_PRELOAD:-libc.so.6}
tunables=${GLIBC_TUNABLES:-}
unset LD_PRELOAD GLIBC_TUNABLES

directory=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill "$server"; rm -rf "$directory"' EXIT
trap 'exit 1' INT TERM

fail() {
	echo "redis.sh: $*" >&2
	cat "$directory/log" >&2
	exit 1
}

client() {
	redis-cli -s "$directory/socket" "$@"
}

# One binary is both the checker and the server, and goes by the name that it is called.
ln -s "$(command -v redis-check-rdb)" "$directory/redis-server"
LD_PRELOAD=$allocator GLIBC_TUNABLES=$tunables "$directory/redis-server" --port 0 \
	--unixsocket "$directory/socket" --dir "$directory" --save '' >"$directory/log" 2>&1 &
server=$!
until [ -S "$directory/socket" ]; do
	kill -0 "$server" 2>/dev/null || fail "the server did not start"
	sleep 0.002
done

client --pipe <"$1" >/dev/null || fail "the server refused a command"
keys=$(client dbsize)
[ "$keys" = "$2" ] || fail "the server has $keys keys and should have $2"
client shutdown nosave
wait "$server" || fail "the server ended with status $?"
server=
echo "$keys"
