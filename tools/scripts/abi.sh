#!/bin/sh
# SPDX-License-Identifier: MIT
# Describes what a compiled program relies on, or checks that none of what was recorded has changed.
#
#   tools/scripts/abi.sh describe INCLUDE-DIRECTORY BUILD
#   tools/scripts/abi.sh check INCLUDE-DIRECTORY BUILD RECORD
#
# libabigail reads a stand-in with a variable for each export, public type, constant and inline body.
# So the record
# has nothing private in it, and does not depend on how the libraries were compiled.
set -eu
export LC_ALL=C
action=$1 include=$2 build=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

exports() {
	awk '$2 != "A" && $3 !~ /@FALLOW_PRIVATE/ { print $3 }' "$scratch/$1"
}

# Each inline function, and FALLOW_SLOT(), on a line without spaces or comments.
inline_code() {
	awk '/^FALLOW_INLINE|^#define FALLOW_SLOT/ { within = 1 }
		within { text = text $0 }
		within && /^}|^#define/ { print text; text = within = "" }' "$include"/fallow/*.h |
		sed -E 's,/\*([^*]|\*[^/])*\*/,,g; s/[[:space:]]//g'
}

for library in libfallow.so libfallow-malloc.so libfallow-gc.so; do
	nm --dynamic --defined-only "$build/$library" >"$scratch/$library"
done

write_stand_in() {
	echo '#include <fallow/fallow.h>'
	exports libfallow.so | sed 's/\./_/g; s/\(.*\)@@\(.*\)/__typeof__(\1) *\2_\1;/'
	exports libfallow-malloc.so | sed '/@/d; s/.*/char preload_&;/'
	exports libfallow-gc.so | sed 's/.*/char preload_gc_&;/'
	sed -n 's/^\(struct\|enum\) \(fallow_[a-z_]*\) {.*/\1 \2 type_\2;/p' "$include"/fallow/*.h
	sed -n 's/^#define \(FALLOW_[A-Z_]*\) [(0-9].*/enum of_\1 { value_of_\1 = (long)\1 } constant_\1;/p' \
		"$include"/fallow/*.h
	inline_code | while read -r code; do
		name=$(echo "${code%%(*}" | sed -E 's/.*(fallow_|FALLOW_)/\1/')
		echo "char code_of_${name}_$(echo "$code" | cksum | cut -d' ' -f1);"
	done
}

write_stand_in >"$scratch/interface.c"
cc -g -shared -fPIC -nostdlib -I"$include" -ffile-prefix-map="$scratch/"= \
	-o "$scratch/interface.so" "$scratch/interface.c"
abidw --no-architecture --no-comp-dir-path \
	--no-corpus-path --no-show-locs --type-id-style hash "$scratch/interface.so" >"$scratch/now"

if [ "$action" = describe ]; then
	cat "$scratch/now"
else
	abidiff --no-added-syms "$4" "$scratch/now"
fi
