/* SPDX-License-Identifier: MIT */
/*
 * Sampled blocks. Each is a region to itself, with its sample in the descriptor. So its free takes
 * the slow path anyway, and no other free pays for sampling.
 */
#ifndef FALLOW_MALLOC_SAMPLED_H
#define FALLOW_MALLOC_SAMPLED_H

#include "malloc/large.h"

/* A sampled block, if this allocation is chosen and there is memory; or NULL. */
void *sampled_allocate(size_t size, size_t alignment, enum large_contents contents,
		       struct caller caller);

/*
 * For any block of CLASS_LARGE. A sampled one reports its class's size, as if it were not sampled.
 */
size_t sampled_usable_size(struct region *region);

/* As large_resize(). A block whose region changes size counts as freed and allocated again. */
void *sampled_resize(struct region *region, size_t old_size, size_t size, struct caller caller);

#endif
