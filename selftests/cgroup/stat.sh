#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl stat --cgroup, on real cgroups.
# shellcheck source=selftests/harness/ktap.sh
. "$(dirname "$0")/../harness/ktap.sh"

fallowctl=$SELFTEST_BUILD/fallowctl
unit=/sys/fs/cgroup/system.slice/app.service

# start GROUP COMMAND...: runs cat through COMMAND, and sets pid once that has echoed a line.
start() {
	group=$1
	shift
	mkdir -p "$group"
	rm -f to from
	mkfifo to from
	"$@" cat 0<>to >from &
	pid=$!
	echo >to &
	read -r _ <from
	echo "$pid" >"$group/cgroup.procs"
}

service_is_found_by_each_of_its_names() {
	[ "${SELFTEST_GUEST-}" ] || skip 'creates cgroups, so it runs only in a guest'
	start "$unit" "$fallowctl" run
	first=$pid
	start "$unit/inner" env
	mkdir "$unit/inner/threads"
	echo threaded >"$unit/inner/threads/cgroup.type"
	for name in "$unit" /system.slice/app.service system.slice app.service; do
		run "$fallowctl" stat --cgroup "$name"
		assert_eq '0 ' "$status $err"
		assert_match "*$first *B   cat?$pid *cat (not running Fallow)?total *2 processes" "$out"
	done
	kill "$first" "$pid"
	wait
	rmdir "$unit/inner/threads" "$unit/inner" "$unit" "${unit%/*}"
}

ktap_main service_is_found_by_each_of_its_names
