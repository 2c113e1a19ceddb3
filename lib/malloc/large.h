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

_Static_assert(sizeof(struct large) <= REGION_NOTE_BYTES, "a one-page block can be sampled");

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

/* Likewise, but one of any size is of CLASS_LARGE, so that no thread caches it. */
void *large_allocate_unclassed(size_t size, size_t alignment, enum large_contents contents);

void large_free(void *block, size_t class);

/*
 * Every realloc of a block of CLASS_LARGE starts here. Returns true if that is all it needs: the host may
 * have left something on the block, which has therefore been shrunk where it is.
 */
bool large_cut_leftovers(struct region *region, size_t size);

/* Comes before a block of CLASS_LARGE is copied. */
void large_prepare_to_copy(struct region *region);

/* Resizes the block, or returns NULL and leaves it as it was for the caller to copy. */
void *large_resize(struct region *region, size_t old_size, size_t size) __attribute__((nonnull));

/* Bytes in all such blocks, those in thread caches included. */
size_t large_bytes(void);

#endif
