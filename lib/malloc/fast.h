/* SPDX-License-Identifier: MIT */
/*
 * The fast paths, compiled into every entry point. Failure is NULL with errno set to ENOMEM.
 *
 * Each of malloc's modules uses only those before it in this list: class, misuse, threshold, slab,
 * central, arena, large, supply, cache, threads, shrink, slow, fast, api, census, report, tune.
 */
#ifndef FALLOW_MALLOC_FAST_H
#define FALLOW_MALLOC_FAST_H

#include <errno.h>
#include <string.h>

#include "malloc/cache.h"
#include "malloc/slow.h"
#include "malloc/threshold.h"

static ALWAYS_INLINE void *fast_take(size_t size, size_t class, struct caller caller)
{
	struct cache *cache = fallow_thread_cache;
	void *block;

	if (likely(cache_pop(cache, class, &block)) ||
	    cache_pop_counted(cache, class, size, &block))
		return block;
	return fallow_slow_refill(size, class, caller);
}

static ALWAYS_INLINE void *fast_malloc(size_t size, struct caller caller)
{
	if (likely(size <= CLASS_TABLE_MAX))
		return fast_take(size, class_from_table(size), caller);
	if (size <= CLASS_SIZE_MAX)
		return fast_take(size, class_of(size), caller);
	return fallow_slow_allocate(size, 0, LARGE_AS_FOUND, caller);
}

static ALWAYS_INLINE void fast_free(void *block, struct caller caller)
{
	if (unlikely(!cache_try_free(block)) && block)
		fallow_slow_free(block, caller);
}

/* A product that overflows becomes a size that is sure to be refused. */
static ALWAYS_INLINE size_t fast_product(size_t count, size_t size)
{
	size_t product;

	return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

static ALWAYS_INLINE void *fast_calloc(size_t size, struct caller caller)
{
	void *block;

	if (unlikely(size > REGION_GRAIN))
		return fallow_slow_calloc(size, caller);
	block = fast_malloc(size, caller);
	return likely(block) ? memset(block, 0, size) : NULL;
}

/* @alignment is a power of two. */
static ALWAYS_INLINE void *fast_aligned(size_t alignment, size_t size, struct caller caller)
{
	/* A size that is a multiple of the alignment has a class whose stride is one too. */
	if (alignment < REGION_GRAIN ? size <= CLASS_SIZE_MAX :
				       alignment == REGION_GRAIN && size <= THRESHOLD_ALIGNED_MIN)
		return fast_malloc(align_up(size ? size : 1, alignment), caller);
	return fallow_slow_allocate(size, alignment, LARGE_AS_FOUND, caller);
}

/* The size of a block in a slab, or 0 if only the slow path can say what @block is. */
static ALWAYS_INLINE size_t fast_slab_block_size(const void *block)
{
	const struct cache *cache = fallow_thread_cache;
	size_t class;

	if (likely(cache_find_tag(cache, block, &class) && class < CLASS_SLAB_END &&
		   class_is_multiple(block, cache->reciprocal[class])))
		return class_size(class);
	return 0;
}

static ALWAYS_INLINE size_t fast_usable_size(void *block)
{
	size_t size = fast_slab_block_size(block);

	return likely(size) ? size : fallow_slow_usable_size(block);
}

/* Reallocates by copying, unless the block is near enough the right size already. */
static ALWAYS_INLINE void *fast_move(void *block, size_t old_size, size_t size,
				     struct caller caller)
{
	void *moved;

	if (CLASS_IS_NEAR_ENOUGH(old_size, size))
		return block;
	moved = fast_malloc(size, caller);
	if (unlikely(!moved))
		return size <= old_size ? block : NULL;
	if (likely(size_min(size, old_size) <= REGION_GRAIN))
		memcpy(moved, block, size_min(size, old_size));
	else
		fallow_slow_copy(moved, block, size_min(size, old_size));
	fast_free(block, caller);
	return moved;
}

static ALWAYS_INLINE void *fast_realloc(void *block, size_t size, struct caller caller)
{
	size_t old_size;

	if (!block)
		return fast_malloc(size, caller);
	if (unlikely(!size)) {
		fast_free(block, caller);
		return NULL;
	}
	old_size = fast_slab_block_size(block);
	if (unlikely(!old_size))
		return fallow_slow_reallocate(block, size, caller);
	return fast_move(block, old_size, size, caller);
}

static inline bool fast_is_power_of_two(size_t value)
{
	return value && !(value & (value - 1));
}

#endif
