/* SPDX-License-Identifier: MIT */
/*
 * The C library's mmap threshold, followed from below. It unmaps the blocks that reach it, so hosts free
 * those with anything at all still on them. Here they get a witness, and no thread caches them.
 */
#ifndef FALLOW_MALLOC_THRESHOLD_H
#define FALLOW_MALLOC_THRESHOLD_H

#include <stdbool.h>
#include <stddef.h>

/* A page-aligned block up to this size is under the first threshold, alignment and all. */
#define THRESHOLD_ALIGNED_MIN ((size_t)120 << 10)

/* @alignment may be 0. */
bool threshold_is_reached(size_t size, size_t alignment);

/* Hears that a block of @size which had reached it has been freed, with nothing known to be on it. */
void threshold_note_free(size_t size);

/* Each of these stops it from moving by itself. */
void threshold_fix(void);
void threshold_set(size_t size);
void threshold_enable(bool enabled);

#endif
