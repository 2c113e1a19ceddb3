/* SPDX-License-Identifier: MIT */
/* The slow paths. Each begins by noticing a raw fork, and ends by returning free memory if due. */
#include "malloc/slow.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

#include "base/loader/exports.h"
#include "base/probe.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "malloc/misuse.h"
#include "malloc/shrink.h"
#include "malloc/supply.h"
#include "malloc/threads.h"
#include "malloc/threshold.h"
#include "profile/window.h"
#include "region/purge.h"
#include "region/sparse.h"
#include "region/survey.h"
#include "region/taint.h"

/*
 * Under the preload, blocks that are not Fallow's go to the C library's own malloc. They come from
 * its copy in a namespace of dlmopen(), or from a plug-in in a process that may not rebind.
 */
#define FOREIGN(name) ((typeof(name) *)exports_address(exports_libc(), #name))

_Atomic int slow_perturb;

/* What a pointer from the host turns out to be. */
struct found {
	struct reservation *reservation; /* NULL if the pointer is the C library's */
	size_t class;
};

/* A static program has no other malloc, and musl has neither of those two ways to its own. */
static bool slow_libc_may_allocate(void)
{
	return PORT_IS_GLIBC && FOREIGN(free);
}

static struct found slow_find(char *block)
{
	struct reservation *reservation = reservation_of(block);
	size_t class = reservation ? reservation_entry(reservation, block)->tag : REGION_TAG_NONE;

	if (class < CLASS_LARGE || class >= CLASS_END) {
		if (!&fallow_foreign_allocator || !slow_libc_may_allocate() || survey_owns(block))
			misuse_no_block(block);
		return (struct found){ 0 };
	}
	if ((uintptr_t)block % (class == CLASS_LARGE ? REGION_GRAIN : class_stride(class)))
		misuse_inside_block(block);
	return (struct found){ reservation, class };
}

bool fallow_slow_owns(const void *address)
{
	return reservation_of(address);
}

static size_t slow_size_of(struct found found, const void *block)
{
	if (found.class == CLASS_LARGE)
		return large_usable_size(reservation_region(found.reservation, block));
	return class_size(found.class);
}

/* @block may be NULL. */
static void slow_perturb_allocated(void *block, size_t size)
{
	if (unlikely(relaxed_load(&slow_perturb)) && block)
		memset(block, ~relaxed_load(&slow_perturb), size);
}

/* glibc would have unmapped a block with a trailer, so that may not be writable. */
static void slow_perturb_freed(struct found found, void *block)
{
	if (found.class != CLASS_LARGE ||
	    !reservation_region(found.reservation, block)->has_trailer)
		memset(block, relaxed_load(&slow_perturb), slow_size_of(found, block));
}

static void slow_poll(struct caller caller)
{
	shrink_poll();
	window_poll(caller, cache_current() != NULL);
	threads_poll_sampler();
	purge_poll(caller, cache_current() != NULL);
}

static void *slow_finish(void *block, size_t size, struct caller caller)
{
	slow_poll(caller);
	if (block)
		return block;
	PROBE2(out_of_memory, size, (int)FALLOW_SPACE_MALLOC);
	errno = ENOMEM;
	return NULL;
}

/* Only a slow path gives a class room in a cache, so the fast paths need not ask this. */
static bool slow_may_cache(size_t class)
{
	return !relaxed_load(&slow_perturb) &&
	       (class < CLASS_SLAB_END || !threshold_is_reached(class_size(class), 0));
}

static bool slow_is_sampled(size_t size)
{
	return sampler_is_on() && cache_current() && sampler_count(&cache_current()->sampler, size);
}

static void *slow_take(struct cache *cache, size_t class)
{
	void *block = NULL;

	if (cache && slow_may_cache(class))
		return cache_take(cache, class);
	supply_take(cache ? cache->arena : arena_common(), class, &block + 1, 1);
	return block;
}

void *fallow_slow_refill(size_t size, size_t class, struct caller caller)
{
	struct cache *cache;
	void *block;

	ASSERT(size <= CLASS_SIZE_MAX && class == class_of(size));
	cache_undo_pop(class);
	fork_notice();
	cache = threads_attach();
	block = slow_is_sampled(size) ? large_allocate_sampled(size, 0, LARGE_AS_FOUND, caller) :
					NULL;
	if (!block)
		block = slow_take(cache, class);
	if (unlikely(!block)) {
		purge_make_room();
		block = slow_take(cache, class);
	}
	slow_perturb_allocated(block, size);
	return slow_finish(block, size, caller);
}

static bool slow_could_fit(size_t size)
{
	return size <= size_min(REGION_SIZE_MAX, settings.limit);
}

void *fallow_slow_allocate(size_t size, size_t alignment, enum large_contents contents,
			   struct caller caller)
{
	void *block;

	ASSERT(!(alignment & (alignment - 1)));
	fork_notice();
	threads_attach();
	if (!slow_could_fit(size) || alignment > REGION_SIZE_MAX)
		return slow_finish(NULL, size, caller);
	block = slow_is_sampled(size) ? large_allocate_sampled(size, alignment, contents, caller) :
					NULL;
	if (!block)
		block = large_allocate(size, alignment, contents);
	if (unlikely(!block)) {
		purge_make_room();
		block = large_allocate(size, alignment, contents);
	}
	if (contents == LARGE_AS_FOUND)
		slow_perturb_allocated(block, size);
	return slow_finish(block, size, caller);
}

/* Does what fast_malloc() does, for the slow paths that need a block of any size. */
static void *slow_malloc(size_t size, struct caller caller)
{
	struct cache *cache = fallow_thread_cache;
	void *block;

	if (size > CLASS_SIZE_MAX)
		return fallow_slow_allocate(size, 0, LARGE_AS_FOUND, caller);
	if (cache_pop(cache, class_of(size), &block) ||
	    cache_pop_counted(cache, class_of(size), size, &block))
		return block;
	return fallow_slow_refill(size, class_of(size), caller);
}

/* Bypasses an empty cache, since only a slab knows which of its blocks are still zeros. */
static void *slow_take_zeroed(size_t size, size_t class)
{
	struct cache *cache;
	struct calloc_block taken;

	fork_notice();
	cache = threads_attach();
	if (!cache || sampler_is_on() || cache_count(cache, class))
		return NULL;
	taken = supply_take_for_calloc(cache->arena, class);
	if (taken.start && !taken.is_zero)
		sparse_clear((struct span){ taken.start, size });
	return taken.start;
}

void *fallow_slow_calloc(size_t size, struct caller caller)
{
	const struct cache *cache = fallow_thread_cache;
	void *block;

	if (size > CLASS_SIZE_MAX || !cache_count(cache, class_of(size))) {
		if (size > CLASS_SLAB_MAX)
			return fallow_slow_allocate(size, 0, LARGE_ZEROED, caller);
		block = slow_take_zeroed(size, class_of(size));
		if (block)
			return slow_finish(block, size, caller);
	}
	block = slow_malloc(size, caller);
	if (block)
		sparse_clear((struct span){ block, size });
	return block;
}

void fallow_slow_copy(void *to, void *from, size_t size)
{
	sparse_copy(to, (struct span){ from, size });
}

static void slow_require_in_use(struct cache *cache, size_t class, const char *block)
{
	if (cache)
		cache_require_absent(cache, class, block);
	if (class < CLASS_SLAB_END && central_holds(class, block))
		misuse_double_free(block);
}

static void slow_free_in_class(struct found found, void *block, struct caller caller)
{
	struct cache *cache = threads_attach_to_free(caller);
	bool is_remote;

	ASSERT(found.reservation && found.class >= CLASS_FIRST);
	if (FALLOW_CHECKED)
		slow_require_in_use(cache, found.class, block);
	/* A block from another node goes back there, and is not for this thread to reuse. */
	is_remote = cache && found.reservation->zone->target != cache->arena->target;
	if (!cache || !slow_may_cache(found.class) ||
	    (is_remote && found.class >= CLASS_SLAB_END)) {
		supply_put(found.class, &block, 1);
		return;
	}
	if (is_remote) {
		cache_put_remote(cache, block);
		return;
	}
	if (!found.reservation->retired)
		cache_look_in(cache, found.reservation);
	if (!cache_push(cache, found.class, block))
		cache_put(cache, found.class, block);
}

void fallow_slow_free(void *block, struct caller caller)
{
	struct found found;

	if (!block)
		return;
	fork_notice();
	found = slow_find(block);
	if (unlikely(relaxed_load(&slow_perturb)) && found.reservation)
		slow_perturb_freed(found, block);
	if (!found.reservation)
		FOREIGN(free)(block);
	else if (found.class == CLASS_LARGE)
		large_free(block, found.class);
	else
		slow_free_in_class(found, block, caller);
	slow_poll(caller);
}

static void *slow_resize(struct region *region, size_t old_size, size_t size, struct caller caller)
{
	struct cache *cache = cache_current();

	return large_resize(region, old_size, size, cache ? &cache->sampler : NULL, caller);
}

/* Does what fast_move() does, for a block of any class. */
static void *slow_move(void *block, size_t old_size, size_t size, struct caller caller)
{
	void *moved;

	if (CLASS_IS_NEAR_ENOUGH(old_size, size))
		return block;
	moved = slow_malloc(size, caller);
	if (!moved)
		return size <= old_size ? block : NULL;
	sparse_copy(moved, (struct span){ block, size_min(size, old_size) });
	if (!cache_try_free(block))
		fallow_slow_free(block, caller);
	return moved;
}

void *fallow_slow_reallocate(void *block, size_t size, struct caller caller)
{
	struct found found;
	struct region *region;
	size_t old_size;
	void *resized = NULL;

	ASSERT(size);
	fork_notice();
	found = slow_find(block);
	if (!found.reservation)
		return FOREIGN(realloc)(block, size);
	if (!slow_could_fit(size))
		return slow_finish(NULL, size, caller);
	region = reservation_region(found.reservation, block);
	if (found.class == CLASS_LARGE && large_shrink_if_tainted(region, size))
		return slow_finish(block, size, caller);
	old_size = slow_size_of(found, block);

	if ((found.class == CLASS_LARGE || found.class >= CLASS_SLAB_END) && size > CLASS_SLAB_MAX)
		resized = slow_resize(region, old_size, size, caller);
	if (resized)
		return slow_finish(resized, size, caller);
	if (found.class == CLASS_LARGE)
		taint_remove_guards(region);
	resized = slow_move(block, old_size, size, caller);
	/* A failed allocation has freed what it could, which may be enough to grow the block. */
	if (!resized && found.class == CLASS_LARGE && size > CLASS_SLAB_MAX)
		resized = slow_resize(region, old_size, size, caller);
	return resized;
}

size_t fallow_slow_usable_size(void *block)
{
	struct found found;

	if (!block)
		return 0;
	fork_notice();
	found = slow_find(block);
	return found.reservation ? slow_size_of(found, block) : FOREIGN(malloc_usable_size)(block);
}
