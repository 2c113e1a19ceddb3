/* SPDX-License-Identifier: MIT */
/* fallow_malloc() and its kin. Under a checker they use its malloc, which has red zones and remembers what was freed. */
#include <fallow/malloc.h>

#include <malloc.h>
#include <stdlib.h>

#include "base/checkers.h"
#include "malloc/fast.h"

void *fallow_malloc(size_t size)
{
	return unlikely(checkers.any) ? malloc(size) : fast_malloc(size, CALLER);
}

void *fallow_calloc(size_t count, size_t size)
{
	return unlikely(checkers.any) ? calloc(count, size) :
					fast_calloc(fast_product(count, size), CALLER);
}

void *fallow_realloc(void *block, size_t size)
{
	return unlikely(checkers.any) ? realloc(block, size) : fast_realloc(block, size, CALLER);
}

void *fallow_aligned_alloc(size_t alignment, size_t size)
{
	if (fast_is_power_of_two(alignment))
		return unlikely(checkers.any) ? memalign(alignment, size) :
						fast_aligned(alignment, size, CALLER);
	errno = EINVAL;
	return NULL;
}

void fallow_free(void *block)
{
	if (unlikely(checkers.any))
		free(block);
	else
		fast_free(block, CALLER);
}

size_t fallow_usable_size(const void *block)
{
	return unlikely(checkers.any) ? malloc_usable_size((void *)block) :
					fast_usable_size((void *)block);
}
