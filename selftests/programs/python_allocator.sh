#!/bin/sh
# SPDX-License-Identifier: MIT
# Python's objects are on Fallow however Python is started, and stay where they are if they must.
# shellcheck source=selftests/programs/modes.sh
. "$(dirname "$0")/modes.sh"

if grep -q fsanitize=thread "$SELFTEST_BUILD/flags"; then
	printf 'KTAP version 1\n1..0 # SKIP ThreadSanitizer must own malloc\n'
	exit 4
fi

unset LD_PRELOAD PYTHONMALLOC PYTHONDEVMODE
preload=$SELFTEST_BUILD/libfallow-malloc.so
embed=$SELFTEST_BUILD/selftests/programs/helpers/embed_python
probe=$SELFTEST_SOURCE/selftests/programs/python/allocator.py
run_probe="exec(open('$probe').read())"

{
	read -r home
	read -r library
	read -r minor is_free_threaded
} <<END
$("$PYTHON" -c 'import sys, sysconfig
get = sysconfig.get_config_var
print(sys.base_prefix)
print(get("LIBDIR") + "/libpython" + get("LDVERSION") + ".so.1.0")
print(sys.version_info.minor, get("Py_GIL_DISABLED") or "")')
END

# Where objects are without Fallow, and with it.
own=pymalloc best=fallow
[ -z "$is_free_threaded" ] || own=mimalloc best=mimalloc

# prints TEXT COMMAND...: under a bare LD_PRELOAD.
prints() {
	expected=$1
	shift
	run env LD_PRELOAD="$preload" "$@"
	assert_eq "0 $expected" "$status $out$err"
}

# embedded TEXT global|deepbind STEP...
embedded() {
	expected=$1
	shift
	prints "$expected" PYTHONHOME="$home" "$embed" "$library" "$@"
}

bare_preload_reaches_objects_whatever_the_options() {
	assert_eq "$own" "$("$PYTHON" "$probe")"
	for option in -s -I -E; do
		prints "$best" "$PYTHON" "$option" "$probe"
	done
}

entry_point_script_is_reached() {
	{ echo "#!$PYTHON -I" && cat "$probe"; } >tool
	chmod +x tool
	prints "$best" sh -c ./tool
}

python_that_links_libpython_is_reached() {
	echo 'int Py_BytesMain(int, char **); int main(int n, char **v) { return Py_BytesMain(n, v); }' |
		cc -o linked -x c - -x none "$library" "-Wl,-rpath,${library%/*}"
	prints "$best" PYTHONHOME="$home" ./linked "$probe"
}

opened_libpython_is_reached() {
	embedded "$best" global start "$run_probe"
	embedded "$best" deepbind start "$run_probe"
	embedded "$best" global decode start "$run_probe"
}

restarted_python_is_reached() {
	embedded "$best" global start 'import json' stop start "$run_probe" stop
	embedded "$best" global start stop decode start "$run_probe" stop
}

# uWSGI has its own Python, which is the distribution's.
uwsgi_is_reached() {
	need uwsgi_python3
	run env LD_PRELOAD="$preload" uwsgi_python3 --pyrun "$probe"
	assert_eq '0 fallow' "$status $(echo "$err" | tail -n 1)"
}

development_mode_is_reached_and_keeps_its_checks() {
	expected=fallow
	[ -z "$is_free_threaded" ] || expected=mimalloc_debug
	prints "$expected" "$PYTHON" -X dev "$probe"
	run env LD_PRELOAD="$preload" "$PYTHON" -X dev -c 'import ctypes, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
ctypes.pythonapi.PyMem_Malloc.restype = ctypes.c_void_p
block = ctypes.c_void_p(ctypes.pythonapi.PyMem_Malloc(8))
ctypes.memset(block, 0, 9)
ctypes.pythonapi.PyMem_Free(block)'
	assert_match '134 *bad trailing pad byte*' "$status $err"
}

users_choice_is_kept() {
	prints "$own" PYTHONMALLOC="$own" "$PYTHON" "$probe"
	prints "$own" PYTHONMALLOC="$own" "$PYTHON" -I "$probe"
	prints "${own}_debug" PYTHONMALLOC=debug "$PYTHON" "$probe"
	prints "$best" PYTHONMALLOC=malloc "$PYTHON" -I "$probe"
	prints "$best" PYTHONMALLOC= "$PYTHON" "$probe"
}

child_without_fallow_has_pythons_own_allocator() {
	run "$SELFTEST_BUILD/fallowctl" run "$PYTHON" -c 'import os, sys
del os.environ["LD_PRELOAD"]
os.execv(sys.executable, [sys.executable, sys.argv[1]])' "$probe"
	assert_eq "0 $own" "$status $out$err"
}

running_python_is_left_alone() {
	prints "$own" PYTHONMALLOC="$own" "$PYTHON" -c "import locale, os
del os.environ['PYTHONMALLOC']
locale.setlocale(locale.LC_CTYPE, 'C')
$run_probe"
}

python_on_another_malloc_is_left_alone() {
	prints "$own" LD_PRELOAD="libjemalloc.so.2:$preload" "$PYTHON" -c 'import ctypes
name = ctypes.pythonapi._PyMem_GetCurrentAllocatorName
name.restype = ctypes.c_char_p
print(name().decode())'
}

embedders_allocator_is_kept() {
	embedded '' global hook start 'import json' stop
}

# From Python 3.12 on, nothing can be allocated that early.
blocks_from_before_the_start_can_be_given_back() {
	if [ "$minor" -lt 12 ]; then
		embedded "$best" global take start give "$run_probe"
	fi
	embedded "$best" global start take give "$run_probe"
}

ktap_main \
	bare_preload_reaches_objects_whatever_the_options \
	entry_point_script_is_reached \
	python_that_links_libpython_is_reached \
	opened_libpython_is_reached \
	restarted_python_is_reached \
	uwsgi_is_reached \
	development_mode_is_reached_and_keeps_its_checks \
	users_choice_is_kept \
	child_without_fallow_has_pythons_own_allocator \
	running_python_is_left_alone \
	python_on_another_malloc_is_left_alone \
	embedders_allocator_is_kept \
	blocks_from_before_the_start_can_be_given_back
