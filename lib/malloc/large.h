/* SPDX-License-Identifier: MIT */
/*
 * Blocks that are a region each: those past the slab classes, those aligned past a page, and those
 * that the profiler samples. Only a sampled block's free is then slow, and no other pays anything.
 */
#ifndef FALLOW_MALLOC_LARGE_H
#define FALLOW_MALLOC_LARGE_H

#include "malloc/class.h"
#include "profile/sampler.h"

enum large_contents {
	LARGE_AS_FOUND,
	LARGE_ZEROED,
};

/* NULL if memory has run out. */
void *large_allocate(size_t size, size_t alignment, enum large_contents contents);

/* Likewise for a block of any size, with a sample. It is of CLASS_LARGE, so it is never cached. */
void *large_allocate_sampled(size_t size, size_t alignment, enum large_contents contents,
			     struct caller caller);

void large_free(void *block, size_t class);

/* For CLASS_LARGE. A sampled block reports the size of the class that it would have had. */
size_t large_usable_size(struct region *region);

/*
 * Every realloc of a block of CLASS_LARGE starts here. A block that shrinks and may be tainted is
 * shrunk where it is, and then this returns true.
 */
bool large_shrink_if_tainted(struct region *region, size_t size);

/*
 * Resizes the block, or returns NULL and leaves it for the caller to copy. To @sampler, which may
 * be NULL, a block whose region changes size counts as freed and allocated again.
 */
void *large_resize(struct region *region, size_t old_size, size_t size, struct sampler *sampler,
		   struct caller caller);

/* Bytes in all such blocks, those in thread caches included. */
size_t large_bytes(void);

#endif
