/* SPDX-License-Identifier: MIT */
/* What the fast paths fall back on. Each notices a raw fork first, and sees to upkeep last. */
#include "malloc/slow.h"

#include <errno.h>

#include "base/probe.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "malloc/fast.h"
#include "malloc/misuse.h"
#include "malloc/perturb.h"
#include "malloc/sampled.h"
#include "malloc/shrink.h"
#include "malloc/supply.h"
#include "malloc/threads.h"
#include "malloc/threshold.h"
#include "region/sparse.h"
#include "region/zone.h"

static const struct foreign_allocator *const foreign = &fallow_foreign_allocator;

/* What a pointer from the host turns out to be. */
struct found {
	struct reservation *reservation; /* NULL if the pointer is the foreign allocator's */
	size_t class;
};

static struct found slow_find(char *block)
{
	struct reservation *reservation = reservation_of(block);
	size_t class = reservation ? reservation_entry(reservation, block)->tag : REGION_TAG_NONE;

	if (class < CLASS_LARGE || class >= CLASS_END) {
		if (!foreign || region_layer_owns(block))
			misuse_no_block(block);
		return (struct found){ 0 };
	}
	if ((uintptr_t)block % (class == CLASS_LARGE ? REGION_GRAIN : class_stride(class)))
		misuse_inside_block(block);
	return (struct found){ reservation, class };
}

static size_t slow_size_of(struct found found, const void *block)
{
	if (found.class == CLASS_LARGE)
		return sampled_usable_size(reservation_region(found.reservation, block));
	return class_size(found.class);
}

static bool slow_is_witnessed(struct found found, const void *block)
{
	return found.class == CLASS_LARGE &&
	       reservation_region(found.reservation, block)->witnessed;
}

static void slow_poll(struct caller caller)
{
	shrink_poll();
	purge_poll(caller, threads_cache() != NULL);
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

/* A class that no slow path opens stays closed, so the fast paths need not ask. */
static bool slow_may_cache(size_t class)
{
	return !perturb_is_on() &&
	       (class < CLASS_SLAB_END || !threshold_is_reached(class_size(class), 0));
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

	threads_undo_pop(class);
	fork_notice();
	cache = threads_attach();
	block = sampler_is_on() ? sampled_allocate(size, 0, LARGE_AS_FOUND, caller) : NULL;
	if (!block)
		block = slow_take(cache, class);
	if (unlikely(!block)) {
		purge_make_room();
		block = slow_take(cache, class);
	}
	perturb_allocated(block, size);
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

	fork_notice();
	threads_attach();
	if (!slow_could_fit(size) || alignment > REGION_SIZE_MAX)
		return slow_finish(NULL, size, caller);
	block = sampler_is_on() ? sampled_allocate(size, alignment, contents, caller) : NULL;
	if (!block)
		block = large_allocate(size, alignment, contents);
	if (unlikely(!block)) {
		purge_make_room();
		block = large_allocate(size, alignment, contents);
	}
	if (contents == LARGE_AS_FOUND)
		perturb_allocated(block, size);
	return slow_finish(block, size, caller);
}

/* A slab knows which of its blocks are still zeros, and a cache does not. */
static void *slow_take_zeroed(size_t size, size_t class)
{
	struct cache *cache;
	struct zeroing taken;

	fork_notice();
	cache = threads_attach();
	if (!cache || sampler_is_on() || cache_count(cache, class))
		return NULL;
	taken = supply_take_for_zeroing(cache->arena, class);
	if (taken.block && !taken.is_zero)
		sparse_clear((struct span){ taken.block, size });
	return taken.block;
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
	block = fast_malloc(size, caller);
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
	bool stray;

	if (FALLOW_CHECKED)
		slow_require_in_use(cache, found.class, block);
	/* A block from another node goes back there, and is not for this thread to reuse. */
	stray = cache && found.reservation->zone->target != cache->arena->target;
	if (!cache || !slow_may_cache(found.class) || (stray && found.class >= CLASS_SLAB_END)) {
		supply_put(found.class, &block, 1);
		return;
	}
	if (stray) {
		cache_put_stray(cache, block);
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
	if (unlikely(perturb_is_on()) && found.reservation && !slow_is_witnessed(found, block))
		perturb_freed(block, slow_size_of(found, block));
	if (!found.reservation)
		foreign->free(block);
	else if (found.class == CLASS_LARGE)
		large_free(block, found.class);
	else
		slow_free_in_class(found, block, caller);
	slow_poll(caller);
}

void *fallow_slow_reallocate(void *block, size_t size, struct caller caller)
{
	struct found found;
	size_t old_size;
	void *resized;

	fork_notice();
	found = slow_find(block);
	if (!found.reservation)
		return foreign->realloc(block, size);
	if (!slow_could_fit(size))
		return slow_finish(NULL, size, caller);
	if (found.class == CLASS_LARGE && large_cut_leftovers(large_region(block), size))
		return slow_finish(block, size, caller);
	old_size = slow_size_of(found, block);

	if ((found.class == CLASS_LARGE || found.class >= CLASS_SLAB_END) &&
	    size > CLASS_SLAB_MAX) {
		resized = sampled_resize(reservation_region(found.reservation, block), old_size,
					 size, caller);
		if (resized)
			return slow_finish(resized, size, caller);
	}
	if (found.class == CLASS_LARGE)
		large_prepare_to_copy(large_region(block));
	resized = fast_move(block, old_size, size, caller);
	/* That failure has made room, perhaps enough for the growth alone. */
	if (!resized && found.class == CLASS_LARGE && size > CLASS_SLAB_MAX)
		resized = sampled_resize(reservation_region(found.reservation, block), old_size,
					 size, caller);
	return resized;
}

size_t fallow_slow_usable_size(void *block)
{
	struct found found;

	if (!block)
		return 0;
	fork_notice();
	found = slow_find(block);
	return found.reservation ? slow_size_of(found, block) : foreign->usable_size(block);
}
