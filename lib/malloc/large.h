/* SPDX-License-Identifier: MIT */
/* Blocks that are a region each: those past the slab classes, and those aligned past a page. */
#ifndef FALLOW_MALLOC_LARGE_H
#define FALLOW_MALLOC_LARGE_H

#include "malloc/class.h"
#include "profile/sampler.h"

struct large {
	struct region region;
	struct sample sample;
};

_Static_assert(sizeof(struct large) <= REGION_DESCRIPTOR_BYTES, "a one-page block can be sampled");

static inline struct sample *large_sample(struct region *region)
{
	return &container_of(region, struct large, region)->sample;
}

struct region *large_region(const void *block);

enum large_contents {
	LARGE_AS_FOUND,
	LARGE_ZEROED,
};

/* @size and @alignment are at most REGION_SIZE_MAX. NULL if memory has run out. */
void *large_allocate(size_t size, size_t alignment, enum large_contents contents);

/* Likewise, but the block is of CLASS_LARGE whatever its size, so that no thread caches it. */
void *large_allocate_unclassed(size_t size, size_t alignment, enum large_contents contents);

void large_free(void *block, size_t class);

/*
 * Every realloc of a block of CLASS_LARGE starts here. A block that shrinks and may be tainted is
 * shrunk where it is, and then this returns true.
 */
bool large_shrink_if_tainted(struct region *region, size_t size);

/* Resizes the block, or returns NULL and leaves it as it was for the caller to copy. */
void *large_resize(struct region *region, size_t old_size, size_t size) __attribute__((nonnull));

/* Bytes in all such blocks, those in thread caches included. */
size_t large_bytes(void);

#endif
