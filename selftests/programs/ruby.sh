#!/bin/sh
# SPDX-License-Identifier: MIT
# Ruby computes the same on Fallow, across threads, a compaction and a fork.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=48

job() {
	need ruby
	(hosted ruby "$jobs/documents.rb")
}

modes_main
