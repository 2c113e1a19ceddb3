/* SPDX-License-Identifier: MIT */
/*
 * Thread caches: a stack of free blocks for each class, and the fast paths on them.
 *
 * The owner pushes and pops with plain loads and stores. Upkeep can still empty the cache of a
 * thread that sleeps, or that is stopped in the middle of either. It raises the floor, makes every
 * thread run a memory barrier, and only then reads the top. A pop lowers the top before it reads
 * the floor. So either upkeep sees that a block has gone, or the pop sees that it may not have it.
 *
 * The fast path reads the floor's copy, the bar. While the profiler samples, that is out of reach, so
 * every pop goes on to cache_pop_counted(). So it is while the service wants to be polled.
 */
#ifndef FALLOW_MALLOC_CACHE_H
#define FALLOW_MALLOC_CACHE_H

#include "base/threads/lock.h"
#include "malloc/budget.h"
#include "malloc/class.h"
#include "profile/sampler.h"
#include "region/reservation.h"

#define CACHE_STRAYS_MAX 64

/* A class's blocks are slots[floor] up to, but not including, slots[top]. */
struct cache {
	/* The part of the region map that free() looks in without help. */
	uintptr_t base;
	size_t grains;
	const struct map_entry *map;

	/* These are indexed by tag. For one that is not a class they stay zero, so all tests fail. */
	_Atomic int32_t top[CLASS_END]; /* written by the owner alone */
	_Atomic int32_t bar[CLASS_END];
	_Atomic int32_t limit[CLASS_END];
	uint64_t reciprocal[CLASS_END];
	_Atomic int32_t floor[CLASS_END];
	struct sampler sampler; /* the owner's */

	/* Held to change anything but the tops and the sampler. */
	struct lock lock;
	int32_t bottom[CLASS_END]; /* where the class's slots begin, or 0 before it has any */
	uint16_t slot_count[CLASS_END];
	uint8_t misses[CLASS_END]; /* slow paths since the last drain, while it has no room */
	struct budget budget;
	int32_t slots_given;
	bool stocked; /* some limit is above its floor */
	struct arena *arena;

	/* How many freed blocks from other nodes are in @strays, on their way back. */
	uint32_t stray_count;

	/* For threads.c. */
	struct cache *next;
	struct cache *next_parked;
	bool parked; /* under the lock */

	void *strays[CACHE_STRAYS_MAX];
	void *slots[];
};

/* Never NULL: a thread without a cache points at one that is always both empty and full. */
PRIVATE_API extern THREAD_LOCAL struct cache *fallow_thread_cache;

/* On failure the top is left one too low, for cache_undo_pop() to mend. */
static ALWAYS_INLINE bool cache_pop(struct cache *cache, size_t class, void **block)
{
	int32_t top = relaxed_load(&cache->top[class]) - 1;

	atomic_store_explicit(&cache->top[class], top, memory_order_release);
	/* The processor's half of this barrier is the sys_fence_threads() in cache_drain(). */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(top < relaxed_load(&cache->bar[class])))
		return false;
	*block = cache->slots[(uint32_t)top];
	return true;
}

/* Finishes a pop that only the bar has stopped, unless its @size bytes are near a sampled one. */
static ALWAYS_INLINE bool cache_pop_counted(struct cache *cache, size_t class, size_t size,
					    void **block)
{
	const int32_t top = relaxed_load(&cache->top[class]);

	if (size >= cache->sampler.countdown || top < relaxed_load(&cache->floor[class]))
		return false;
	cache->sampler.countdown -= size;
	*block = cache->slots[(uint32_t)top];
	return true;
}

/* Fails, for the slow path to look closer, if @block is misaligned or one of the last two freed. */
static ALWAYS_INLINE bool cache_push(struct cache *cache, size_t class, void *block)
{
	int32_t top = relaxed_load(&cache->top[class]);
	void **slot = &cache->slots[(uint32_t)top];

	if (unlikely(top >= relaxed_load(&cache->limit[class])) ||
	    unlikely(!class_is_multiple(block, cache->reciprocal[class])) ||
	    unlikely(slot[-1] == block) || unlikely(slot[-2] == block))
		return false;
	*slot = block;
	/* Pairs with the acquire in cache_drain(), which must see the slot before the top. */
	atomic_store_explicit(&cache->top[class], top + 1, memory_order_release);
	return true;
}

/* Finds the tag of @block's page, unless that would take a search. */
static ALWAYS_INLINE bool cache_find_tag(const struct cache *cache, const void *block, size_t *tag)
{
	size_t grain = ((uintptr_t)block - cache->base) >> REGION_GRAIN_SHIFT;

	if (unlikely(grain >= cache->grains))
		return false;
	*tag = cache->map[grain].tag;
	return true;
}

/* NULL if there is no memory for it. */
struct cache *cache_create(const struct target *target);

/* These are the owner's. */
void cache_undo_pop(struct cache *cache, size_t class);
void *cache_take(struct cache *cache, size_t class);
void cache_put(struct cache *cache, size_t class, void *block);
void cache_put_stray(struct cache *cache, void *block);
/* The caller holds the cache's lock. */
void cache_return_strays(struct cache *cache);
void cache_look_in(struct cache *cache, struct reservation *reservation);

/* Aborts if a block that is being freed is in the cache already. Takes time. */
void cache_require_absent(struct cache *cache, size_t class, const void *block);

enum cache_owner {
	CACHE_OWNER_STILL, /* is the caller, or there is none */
	CACHE_OWNER_RUNNING,
};

/* Puts every block back. The caller holds the cache's lock. */
void cache_drain(struct cache *cache, enum cache_owner owner);

/* Sets the bars for sampling. The caller holds the cache's lock. */
void cache_raise_bars(struct cache *cache);

/* In a child, for a cache whose owner is gone or that is not @sound because its lock was held. */
void cache_enter_child(struct cache *cache, bool sound);

size_t cache_count(const struct cache *cache, size_t class);
void cache_check(struct cache *cache);

#endif
