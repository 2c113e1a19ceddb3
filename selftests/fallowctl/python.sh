#!/bin/sh
# SPDX-License-Identifier: MIT
# fallowctl compare gives PYTHONMALLOC=malloc to the Pythons that accept it, and run gives it to none.
# shellcheck source=selftests/fallowctl/common.sh disable=SC2016 # Inner shells expand them.
. "$(dirname "$0")/common.sh"

report='#include <stdio.h>
#include <stdlib.h>
int Py_BytesMain(void) { return fputs(getenv("PYTHONMALLOC") ?: "unset", fopen("seen", "w")) < 0; }'
main='int Py_BytesMain(void); int main(void) { return Py_BytesMain(); }'
show='import os; open("seen", "w").write(os.environ.get("PYTHONMALLOC", "unset"))'

# gets VALUE COMMAND...
gets() {
	expected=$1
	shift
	rm -f seen
	compare --subjects glibc -- "$@"
	assert_eq "0 $expected" "$status $(cat seen)"
}

# Sets python to the binary behind python3.
need_python() {
	need python3
	python=$(python3 -c 'import sys; print(sys.executable)')
	PYTHONMALLOC=malloc "$python" -c '' || skip 'python3 is free-threaded'
}

real_python_gets_it() {
	need_python
	gets malloc "$python" -c "$show"
	gets malloc python3 -c "$show"
}

virtual_environment_gets_it() {
	need_python
	"$python" -m venv --without-pip venv || skip 'python3 has no venv module'
	gets malloc venv/bin/python -c "$show"
}

python_is_known_by_its_symbols_not_its_name() {
	compile interpreter "$report $main" -rdynamic
	ln -s interpreter link
	gets malloc ./link
	compile python3 "$report $main"
	gets unset ./python3
}

scripts_and_env_are_followed() {
	mkdir bin
	compile bin/snake "$report $main" -rdynamic
	gets malloc env A=1 "PATH=$PWD/bin" snake
	PATH=$PWD/bin:$PATH
	for line in "$PWD/bin/snake" " $PWD/bin/snake -u" '/usr/bin/env snake' \
		'/usr/bin/env -S A=1 snake -u'; do
		script job "#!$line"
		gets malloc ./job
	done
	script outer "#!$PWD/job"
	gets malloc ./outer
}

users_choice_is_kept() {
	compile interpreter "$report $main" -rdynamic
	export PYTHONMALLOC=pymalloc
	gets pymalloc ./interpreter
}

other_programs_do_not_get_it() {
	gets unset sh -c 'echo "${PYTHONMALLOC-unset}" >seen'
}

free_threaded_executable_does_not_get_it() {
	compile python3.13 "$report $main void _Py_DecRefShared(void) {}" -rdynamic
	gets unset ./python3.13
}

shared_builds_are_told_apart_by_their_abi_flags() {
	for pair in 3.13:malloc 3.13d:malloc 3.13t:unset 3.14td:unset; do
		library=./libpython${pair%:*}.so.1.0
		compile "$library" "$report" -shared -fPIC
		compile interpreter "$main" "$library"
		gets "${pair#*:}" ./interpreter
	done
}

version_managers_shim_is_asked() {
	script python3 '#!/bin/sh' 'echo "${PYTHONMALLOC-unset}" >seen'
	gets malloc ./python3
	script python3.14t '#!/bin/sh' '[ -z "$PYTHONMALLOC" ] && echo unset >seen'
	gets unset ./python3.14t
}

other_scripts_run_only_once() {
	script python-job '#!/bin/sh' 'echo ran >>log'
	compare --subjects glibc ./python-job
	assert_eq ran "$(cat log)"
}

run_sets_nothing_and_asks_no_shim() {
	script python3 '#!/bin/sh' 'echo "${PYTHONMALLOC-unset}" >>log'
	"$fallowctl" run ./python3
	assert_eq unset "$(cat log)"
}

comparison_adds_pythons_own_allocator() {
	need_python
	compare "$python" -c 'import os; open("log", "a").write(os.environ["PYTHONMALLOC"] + " ")'
	assert_eq 0 "$status"
	assert_match '*glibc *pymalloc *fallow *' "$out"
	assert_match 'malloc pymalloc malloc *' "$(cat log)"
	compare true
	assert_no_match '*pymalloc*' "$out"
}

ktap_main \
	real_python_gets_it \
	virtual_environment_gets_it \
	python_is_known_by_its_symbols_not_its_name \
	scripts_and_env_are_followed \
	users_choice_is_kept \
	other_programs_do_not_get_it \
	free_threaded_executable_does_not_get_it \
	shared_builds_are_told_apart_by_their_abi_flags \
	version_managers_shim_is_asked \
	other_scripts_run_only_once \
	run_sets_nothing_and_asks_no_shim \
	comparison_adds_pythons_own_allocator
