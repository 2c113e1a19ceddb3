#!/bin/sh
# SPDX-License-Identifier: MIT
# Python computes the same on Fallow, across threads, forked workers and subprocesses.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=64

job() {
	need "$PYTHON"
	(hosted "$PYTHON" "$jobs/records.py")
}

modes_main
