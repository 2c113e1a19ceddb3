#!/bin/sh
# SPDX-License-Identifier: MIT
# g++ builds the same program on Fallow, byte for byte, and that program runs the same.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=12

job() {
	need g++
	(hosted g++ -std=c++17 -O1 -pthread -o containers "$jobs/containers.cpp")
	# Now, while the only statistics are those of the compiler.
	[ "$mode" = glibc ] || assert_served >served
	cksum containers
	(hosted ./containers)
}

modes_main
