#!/bin/sh
# SPDX-License-Identifier: MIT
# Lua, which takes every object through realloc, computes the same on Fallow.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=32

job() {
	need lua5.4
	(hosted lua5.4 "$jobs/tables.lua")
}

modes_main
