/* SPDX-License-Identifier: MIT */
/*
 * Thread caches: a stack of free blocks for each class, and the fast paths on them.
 *
 * The owner pushes and pops with plain loads and stores. A purge round can still empty the cache of
 * a thread that sleeps, or that is stopped in the middle of a push or pop. The round raises the
 * floor, makes every thread run a memory barrier, and only then reads the top. A pop lowers the top
 * before it reads the floor. So either the round sees that the block has gone, or the pop fails.
 *
 * The fast path reads a copy of the floor, the pop limit. While the profiler samples or the service
 * wants to be polled, that is INT32_MAX: every pop fails, and goes on to cache_pop_counted().
 */
#ifndef FALLOW_MALLOC_CACHE_H
#define FALLOW_MALLOC_CACHE_H

#include "malloc/class.h"
#include "profile/sampler.h"
#include "region/reservation.h"

#define CACHE_REMOTE_MAX 64

/* A class's blocks are slots[floor] up to, but not including, slots[top]. */
struct cache {
	/* The part of the region map in which free() looks without a search. */
	uintptr_t base;
	size_t grains;
	const struct map_entry *map;

	/* Indexed by tag. For a tag that is no class they stay zero, so push and pop fail. */
	_Atomic int32_t top[CLASS_END]; /* written by the owner alone */
	_Atomic int32_t pop_limit[CLASS_END];
	_Atomic int32_t push_limit[CLASS_END];
	uint64_t reciprocal[CLASS_END];
	_Atomic int32_t floor[CLASS_END];
	struct sampler sampler; /* the owner's */

	/* Held to change anything but the tops and the sampler. */
	struct lock lock;
	int32_t bottom[CLASS_END]; /* where the class's slots begin, or 0 before it has any */
	uint16_t slot_count[CLASS_END];
	uint8_t misses[CLASS_END]; /* slow paths without room, since the last drain */
	size_t room_bytes;	   /* what the room of all classes counts against the budget */
	int32_t slots_given;
	bool is_in_use; /* may hold blocks, so a purge round must drain it */
	struct arena *arena;

	/* How many blocks are in @remote: freed here, and on their way back to other nodes. */
	uint32_t remote_count;

	/* For threads.c. */
	struct cache *next;
	struct cache *next_parked;
	bool parked; /* under the lock */

	void *remote[CACHE_REMOTE_MAX];
	void *slots[];
};

/* Never NULL: a thread without a cache has cache_none, which is always both empty and full. */
PRIVATE_API extern THREAD_LOCAL struct cache *fallow_thread_cache;
extern struct cache cache_none;

/* The calling thread's cache, or NULL. */
static inline struct cache *cache_current(void)
{
	return fallow_thread_cache == &cache_none ? NULL : fallow_thread_cache;
}

/* On failure the top is left one too low, for cache_undo_pop() to mend. */
static ALWAYS_INLINE bool cache_pop(struct cache *cache, size_t class, void **block)
{
	int32_t top = relaxed_load(&cache->top[class]) - 1;

	atomic_store_explicit(&cache->top[class], top, memory_order_release);
	/* The processor's half of this barrier is the sys_fence_threads() in cache_drain(). */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(top < relaxed_load(&cache->pop_limit[class])))
		return false;
	*block = cache->slots[(uint32_t)top];
	return true;
}

/* Finishes a pop that only the pop limit has stopped, unless its @size bytes are due a sample. */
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

/* Also fails if @block is misaligned or one of the last two freed, for the slow path to report. */
static ALWAYS_INLINE bool cache_push(struct cache *cache, size_t class, void *block)
{
	int32_t top = relaxed_load(&cache->top[class]);
	void **slot = &cache->slots[(uint32_t)top];

	if (unlikely(top >= relaxed_load(&cache->push_limit[class])) ||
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

/* Always fails in the checked build, which looks at every free closely. */
static ALWAYS_INLINE bool cache_try_free(void *block)
{
	struct cache *cache = fallow_thread_cache;
	size_t class;

	return cache_find_tag(cache, block, &class) && !FALLOW_CHECKED &&
	       cache_push(cache, class, block);
}

/* NULL if there is no memory for it. */
struct cache *cache_create(const struct target *target);

/* Follows a cache_pop() on fallow_thread_cache that has failed. */
void cache_undo_pop(size_t class);

/* The owner's slow paths. */
void *cache_take(struct cache *cache, size_t class);
void cache_put(struct cache *cache, size_t class, void *block);
void cache_put_remote(struct cache *cache, void *block);

/* Makes @reservation the one in whose map the fast path of free() looks. */
void cache_look_in(struct cache *cache, struct reservation *reservation);

/* Aborts if a block that is being freed is in the cache already. This is slow. */
void cache_require_absent(struct cache *cache, size_t class, const void *block);

enum cache_owner {
	CACHE_OWNER_STILL, /* the owner is the caller, or there is no owner */
	CACHE_OWNER_RUNNING,
};

/* Puts every block back, and takes away the room of every class. */
void cache_drain(struct cache *cache, enum cache_owner owner);

/* Sends home the blocks that were freed for other nodes, which no count includes. */
void cache_return_remote(struct cache *cache);

/* Call this when sampling starts or stops, or the service begins to want polls. */
void cache_update_pop_limits(struct cache *cache);

/* In a child, for a cache whose owner is gone or that is not @sound because its lock was held. */
void cache_enter_child(struct cache *cache, bool sound);

size_t cache_count(const struct cache *cache, size_t class);
void cache_check(struct cache *cache);

#endif
