#!/bin/sh
# SPDX-License-Identifier: MIT
# Describes what a compiled program relies on, or checks that none of what was recorded has changed.
#
#   scripts/abi.sh describe INCLUDE-DIRECTORY BUILD
#   scripts/abi.sh check INCLUDE-DIRECTORY BUILD RECORD
#
# libabigail reads a stand-in with a variable for each export, public type and constant. So the record
# has nothing private in it, and does not depend on how the libraries were compiled.
set -eu
export LC_ALL=C
action=$1 include=$2 build=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

exports() {
	nm --dynamic --defined-only "$build/$1" | awk '$2 != "A" && $3 !~ /@FALLOW_PRIVATE/ { print $3 }'
}

write_stand_in() {
	echo '#include <fallow/fallow.h>'
	exports libfallow.so | sed 's/\./_/g; s/\(.*\)@@\(.*\)/__typeof__(\1) *\2_\1;/'
	exports libfallow-malloc.so | sed 's/.*/char preload_&;/'
	exports libfallow-gc.so | sed 's/.*/char preload_gc_&;/'
	sed -n 's/^\(struct\|enum\) \(fallow_[a-z_]*\) {.*/\1 \2 type_\2;/p' "$include"/fallow/*.h
	sed -n 's/^#define \(FALLOW_[A-Z_]*\) [(0-9].*/enum of_\1 { value_of_\1 = (long)\1 } constant_\1;/p' \
		"$include"/fallow/*.h
}

write_stand_in >"$scratch/interface.c"
cc -g -shared -fPIC -nostdlib -I"$include" -ffile-prefix-map="$scratch/"= \
	-o "$scratch/interface.so" "$scratch/interface.c"
abidw --headers-dir "$include" --drop-private-types --no-architecture --no-comp-dir-path \
	--no-corpus-path --no-show-locs --type-id-style hash "$scratch/interface.so" >"$scratch/now"

if [ "$action" = describe ]; then
	cat "$scratch/now"
else
	abidiff --no-added-syms "$4" "$scratch/now"
fi
