#!/bin/sh
# SPDX-License-Identifier: MIT
# Makes the links by which one LD_PRELOAD serves programs of both C libraries:
#
#   LD_PRELOAD='LIBDIR/fallow/$PLATFORM/libfallow-malloc.so'
#
# glibc's loader replaces $PLATFORM by a name for the processor. musl's takes it as it stands, and
# says nothing about a preload that it cannot find.
#
#   libc-links.sh LIBDIR TARGET [musl]    TARGET is the compiler's, such as x86_64-linux-gnu
set -eu
umask 022

architecture=${2%%-*}
mkdir -p "$1/fallow/$architecture"
cd "$1/fallow"
for library in libfallow.so.0 libfallow-malloc.so libfallow-gc.so; do
	ln -sf "../../$library" "$architecture/"
done
if [ "$architecture" = x86_64 ]; then
	ln -sfn x86_64 haswell
	ln -sfn x86_64 xeon_phi
fi
if [ "${3:-}" ]; then
	mkdir -p "\$PLATFORM"
	ln -sf ../../libfallow-malloc-musl.so "\$PLATFORM/libfallow-malloc.so"
fi
