/* SPDX-License-Identifier: MIT */
/* What the fast paths fall back on. They set errno when they return NULL, and at no other time. */
#ifndef FALLOW_MALLOC_SLOW_H
#define FALLOW_MALLOC_SLOW_H

#include "base/loader/loader.h"
#include "malloc/large.h"

/* Must follow, and only follow, a cache_pop() of @class that failed. */
PRIVATE_API void *fallow_slow_refill(size_t size, size_t class, struct caller caller);

/* A block that is a region to itself. @alignment is 0 or a power of two. */
PRIVATE_API void *fallow_slow_allocate(size_t size, size_t alignment, enum large_contents contents,
				       struct caller caller);

/* For blocks of more than a page. Pages that would hold only zeros are left untouched. */
PRIVATE_API void *fallow_slow_calloc(size_t size, struct caller caller);
PRIVATE_API void fallow_slow_copy(void *to, void *from, size_t size);

PRIVATE_API void fallow_slow_free(void *block, struct caller caller);

/* @size is not 0. */
PRIVATE_API void *fallow_slow_reallocate(void *block, size_t size, struct caller caller);
PRIVATE_API size_t fallow_slow_usable_size(void *block);

/* Whether @address lies in Fallow's memory, and so is no other allocator's block. */
PRIVATE_API bool fallow_slow_owns(const void *address);

/* M_PERTURB's byte, to fill blocks with as they come and go; or 0. If set, no thread caches any. */
extern _Atomic int slow_perturb;

#endif
