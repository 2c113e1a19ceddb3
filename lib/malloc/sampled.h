/* SPDX-License-Identifier: MIT */
/*
 * Sampling of malloc's blocks. A sampled block is a region to itself, with its sample beside the
 * descriptor. So its free takes the slow path unasked, and no other free pays anything.
 */
#ifndef FALLOW_MALLOC_SAMPLED_H
#define FALLOW_MALLOC_SAMPLED_H

#include "malloc/large.h"

/* Begins to sample if FALLOW_PROFILE asks for that. It enters the loader. */
PRIVATE_API void fallow_sampled_start(void);

/* A sampled block, if this allocation is chosen and there is memory; or NULL. Sampling is on. */
void *sampled_allocate(size_t size, size_t alignment, enum large_contents contents,
		       struct caller caller);

/* For any block of CLASS_LARGE. A sampled one passes for its class, so that realloc treats all alike. */
size_t sampled_usable_size(struct region *region);

/* As large_resize(). A block whose region changes size counts as freed and allocated again. */
void *sampled_resize(struct region *region, size_t old_size, size_t size, struct caller caller);

#endif
