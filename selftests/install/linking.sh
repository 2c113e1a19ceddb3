#!/bin/sh
# SPDX-License-Identifier: MIT
# C11 and C++17 programs build against the installed tree through pkg-config.
# shellcheck source=selftests/install/common.sh
. "$(dirname "$0")/common.sh"

client=$SELFTEST_SOURCE/selftests/install/programs/client.c
strict='-Wall -Wextra -Wpedantic -Werror'

# builds_and_runs COMPILER LANGUAGE STANDARD [-static]
builds_and_runs() {
	need pkg-config "$1"
	install_here
	if [ "$4" ]; then
		echo 'int main(void) { return 0; }' | "$1" -x "$2" -static - ||
			skip 'there is no static C library'
	fi
	# shellcheck disable=SC2046,SC2086 # Lists of flags.
	run "$1" -x "$2" "-std=$3" $strict $4 -o client "$client" \
		$(pkg-config ${4:+--static} --cflags --libs fallow)
	assert_eq '0 ' "$status $err"
	if [ "$4" ]; then
		rm -r prefix/lib/libfallow*
	else
		assert_match '*NEEDED*libfallow.so.0*' "$(LC_ALL=C readelf -d client)"
	fi
	run env "LD_LIBRARY_PATH=$PWD/prefix/lib" ./client
	assert_eq "0 $(pkg-config --modversion fallow)" "$status $out$err"
}

c_links_shared() {
	builds_and_runs cc c c11
}

c_links_static() {
	builds_and_runs cc c c11 -static
}

cxx_links_shared() {
	builds_and_runs c++ c++ c++17
}

cxx_links_static() {
	builds_and_runs c++ c++ c++17 -static
}

each_header_stands_alone() {
	need c++
	install_here
	for header in prefix/include/fallow/*.h; do
		printf '#include <fallow/%s>\nint unit;\n' "${header##*/}" >unit.c
		# shellcheck disable=SC2086 # A list of flags.
		cc -std=c11 $strict -Iprefix/include -fsyntax-only unit.c
		# shellcheck disable=SC2086 # A list of flags.
		c++ -x c++ -std=c++17 $strict -Iprefix/include -fsyntax-only unit.c
	done
}

# Without optimisation too, an inline function must leave no symbol undefined or defined twice.
inline_functions_work_however_they_are_compiled() {
	need pkg-config c++
	install_here
	echo '#include <fallow/fallow.h>' >other.c
	for compiler in 'cc -x c -std=c11' 'c++ -x c++ -std=c++17'; do
		for flags in -O0 -O2 '-O2 -DFALLOW_NO_INLINE'; do
			# shellcheck disable=SC2046,SC2086 # Lists of flags.
			run $compiler $strict $flags -o inlines "${client%/*}/inlines.c" other.c \
				$(pkg-config --cflags --libs fallow)
			assert_eq '0 ' "$status $err"
			LD_LIBRARY_PATH=$PWD/prefix/lib ./inlines
			calls=$(nm -u inlines | grep -cw 'fallow_allocate\|fallow_store' || :)
			case $flags in
			*NO_INLINE) assert_eq 2 "$calls" ;;
			*) assert_eq 0 "$calls" ;;
			esac
		done
	done
}

ktap_main \
	c_links_shared \
	c_links_static \
	cxx_links_shared \
	cxx_links_static \
	each_header_stands_alone \
	inline_functions_work_however_they_are_compiled
