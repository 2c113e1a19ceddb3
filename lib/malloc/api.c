/* SPDX-License-Identifier: MIT */
/* fallow_malloc() and its kin. */
#include <fallow/malloc.h>

#include "malloc/fast.h"

void *fallow_malloc(size_t size)
{
	return fast_malloc(size, CALLER);
}

void *fallow_calloc(size_t count, size_t size)
{
	return fast_calloc(fast_product(count, size), CALLER);
}

void *fallow_realloc(void *block, size_t size)
{
	return fast_realloc(block, size, CALLER);
}

void *fallow_aligned_alloc(size_t alignment, size_t size)
{
	if (fast_is_power_of_two(alignment))
		return fast_aligned(alignment, size, CALLER);
	errno = EINVAL;
	return NULL;
}

void fallow_free(void *block)
{
	fast_free(block, CALLER);
}

size_t fallow_usable_size(const void *block)
{
	return fast_usable_size((void *)block);
}
