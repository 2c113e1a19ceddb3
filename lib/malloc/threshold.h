/* SPDX-License-Identifier: MIT */
/*
 * Follows glibc's mmap threshold, erring low. glibc unmaps a block that reaches the threshold, so
 * hosts free such blocks without undoing what they set on them. Here these blocks get a trailer
 * (see region/taint.h), and no thread caches them.
 */
#ifndef FALLOW_MALLOC_THRESHOLD_H
#define FALLOW_MALLOC_THRESHOLD_H

#include <stdbool.h>
#include <stddef.h>

/* A page-aligned block up to this size is under the first threshold, alignment and all. */
#define THRESHOLD_ALIGNED_MIN ((size_t)120 << 10)

/* @alignment may be 0. */
bool threshold_is_reached(size_t size, size_t alignment);

/* Records the free of a block that had reached the threshold, and was not seen to be tainted. */
void threshold_note_free(size_t size);

/* Each of these stops the threshold from rising by itself. */
void threshold_fix(void);
void threshold_set(size_t size);
void threshold_enable(bool enabled);

#endif
