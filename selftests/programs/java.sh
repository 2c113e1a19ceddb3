#!/bin/sh
# SPDX-License-Identifier: MIT
# Java computes the same on Fallow, compiler threads and native buffers included.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=64

job() {
	need java javac
	(hosted java -XX:-UsePerfData -Xmx256m "$jobs/NativeBuffers.java")
}

modes_main
