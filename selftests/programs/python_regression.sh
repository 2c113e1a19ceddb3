#!/bin/sh
# SPDX-License-Identifier: MIT
# Each of Python's own regression tests ends on Fallow as it does on glibc.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

least_mib=64

here=$SELFTEST_SOURCE/selftests/programs/python
choice=${SELFTEST_PYTHON_WHOLE:+whole}

job() {
	need "$PYTHON"
	tests=$("$here/unpack_tests.sh" "$PYTHON" "$SELFTEST_BUILD/cache" 2>unpack.log) ||
		skip "$(tail -n 1 unpack.log)"
	# The bytecode goes to the cache, whether its source is in the checkout or the system.
	# Without PYTHONHOME the tests start their children with -I, which hides the other variables.
	home=$("$PYTHON" -c 'import sys; print(sys.base_prefix)')
	(hosted PYTHONHASHSEED=1 PYTHONPATH="$tests" PYTHONHOME="$home" \
		PYTHONPYCACHEPREFIX="$SELFTEST_BUILD/cache/bytecode" \
		"$PYTHON" "$here/regression.py" "${choice:-steady}")
}

modes_main
