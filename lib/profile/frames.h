/* SPDX-License-Identifier: MIT */
/* Follows frame pointers past generated code. On arm64, libunwind 1.6 stops at code that has no unwind tables. */
#ifndef FALLOW_PROFILE_FRAMES_H
#define FALLOW_PROFILE_FRAMES_H

#include <stddef.h>

/*
 * Takes @count of the calling thread's return addresses, innermost first. What follows the first that is in
 * generated code is replaced, up to @capacity in all. Returns the new count.
 */
size_t frames_extend(void **addresses, size_t count, size_t capacity);

#endif
