#!/bin/sh
# SPDX-License-Identifier: MIT
# Node computes the same on Fallow, with buffers that pass between its threads.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=64

job() {
	need node
	(hosted node "$jobs/buffers.js")
}

modes_main
