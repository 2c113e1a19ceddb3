/* SPDX-License-Identifier: MIT */
/* A thread cache's slow paths: refilling, flushing and draining its stacks, within a budget. */
#include "malloc/cache.h"

#include <string.h>

#include "base/kernel/sys.h"
#include "malloc/misuse.h"
#include "malloc/supply.h"
#include "region/allowance.h"
#include "region/purge.h"
#include "region/region.h"
#include "service/lifetime.h"

/* The most that a class may hold, within bounds on the count. */
#define SLAB_CLASS_BYTES (64 * KIB)
#define REGION_CLASS_BYTES (256 * KIB)
#define CAPACITY_MIN 4
#define CAPACITY_MAX 256

/* A class gets room after this many misses, and doubles its room with each further miss. */
#define MISSES_BEFORE_ROOM 8
#define FIRST_ROOM_BYTES (4 * KIB)

/* A class's first slots are this few, so that those of many classes share a page. */
#define FEW_SLOTS 16

/* A caller of malloc may have little stack. */
#define DRAIN_BATCH 16

/* cache_push() looks this far below the top. */
#define GUARD_SLOTS 2

/* All caches share a budget for their room. There is an arena for each thread, up to two a CPU. */
#define BUDGET_BASE (3 * MIB)
#define BUDGET_PER_ARENA (512 * KIB)
#define BUDGET_LIVE_SHARE 16

/* Caching a block that is a region saves little time for its size, so it counts this many times. */
#define REGION_WEIGHT 4

static struct {
	_Atomic size_t room_bytes;
	_Atomic size_t count;
} caches;

struct cache cache_none;
THREAD_LOCAL struct cache *fallow_thread_cache = &cache_none;

static int32_t cache_capacity(size_t class)
{
	if (class >= CLASS_SLAB_END)
		return (int32_t)(REGION_CLASS_BYTES / class_size(class));
	return (int32_t)size_clamp(SLAB_CLASS_BYTES / class_size(class), CAPACITY_MIN,
				   CAPACITY_MAX);
}

struct cache *cache_create(const struct target *target)
{
	struct region_request request = { .size = sizeof(struct cache),
					  .space = REGION_SPACE_METADATA,
					  .use = REGION_USE_SPARSE,
					  .prefer_zeroed = true,
					  .target = target };
	struct region *region;
	struct cache *cache;

	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++)
		request.size += (size_t)(2 * GUARD_SLOTS + FEW_SLOTS + cache_capacity(class)) *
				sizeof(void *);
	region = region_allocate(&request);
	if (!region)
		return NULL;
	relaxed_add(&caches.count, 1);
	cache = memset(region->span.start, 0, sizeof(*cache));
	lock_init(&cache->lock, RANK_THREAD_CACHE);
	return cache;
}

void cache_look_in(struct cache *cache, struct reservation *reservation)
{
	ASSERT(cache == fallow_thread_cache && reservation->zone->target == cache->arena->target);
	cache->base = (uintptr_t)reservation->base;
	cache->grains = reservation_span(reservation).size / REGION_GRAIN;
	cache->map = reservation_entry(reservation, reservation->base);
}

size_t cache_count(const struct cache *cache, size_t class)
{
	int32_t top = relaxed_load(&cache->top[class]), floor = relaxed_load(&cache->floor[class]);

	return top > floor ? (size_t)(top - floor) : 0;
}

static void cache_set_floor(struct cache *cache, size_t class, int32_t floor)
{
	relaxed_store(&cache->floor[class], floor);
	relaxed_store(&cache->pop_limit[class],
		      sampler_is_on() || service_wants_polls() ? INT32_MAX : floor);
}

void cache_update_pop_limits(struct cache *cache)
{
	lock_assert_held(&cache->lock);
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++)
		cache_set_floor(cache, class, relaxed_load(&cache->floor[class]));
}

/* Slots are given out as needed, so a thread that allocates little touches few pages of them. */
static void cache_give_slots(struct cache *cache, size_t class, size_t room)
{
	const size_t capacity = (size_t)cache_capacity(class);

	lock_assert_held(&cache->lock);
	ASSERT(room <= capacity && cache->slot_count[class] < room);
	memset(&cache->slots[cache->slots_given], 0, GUARD_SLOTS * sizeof(void *));
	cache->slot_count[class] =
		(uint16_t)(room > FEW_SLOTS ? capacity : size_min(capacity, FEW_SLOTS));
	cache->bottom[class] = cache->slots_given + GUARD_SLOTS;
	cache->slots_given = cache->bottom[class] + cache->slot_count[class];
}

/* Moves the top @count blocks to the bottom of the stack, and forgets the others. */
static void cache_keep(struct cache *cache, size_t class, size_t count)
{
	int32_t bottom = cache->bottom[class];
	int32_t first = relaxed_load(&cache->top[class]) - (int32_t)count;

	ASSERT(count <= cache->slot_count[class]);
	if (count && first != bottom)
		memmove(&cache->slots[bottom], &cache->slots[first], count * sizeof(void *));
	cache_set_floor(cache, class, bottom);
	relaxed_store(&cache->top[class], bottom + (int32_t)count);
}

static void cache_note_use(struct cache *cache)
{
	lock_assert_held(&cache->lock);
	if (unlikely(!cache->is_in_use)) {
		cache->is_in_use = true;
		purge_request();
	}
}

/* The room that a class should have, after one more slow path with @room. */
static size_t cache_next_room(struct cache *cache, size_t class, size_t room)
{
	const size_t first = size_min(FIRST_ROOM_BYTES / class_size(class), FEW_SLOTS);

	if (!room && cache->misses[class] < MISSES_BEFORE_ROOM) {
		cache->misses[class]++;
		return 0;
	}
	/* A shrinking program may be about to idle, and each cached block would keep its slab. */
	if (relaxed_load(&supply_trend.is_shrinking) && !allowance_may_wait())
		return room ? room : first;
	return size_min(room ? 2 * room : size_max(first, 1), (size_t)cache_capacity(class));
}

/*
 * Grants room for @count more blocks. A cache may always have an equal share of the budget, and
 * more while all caches together are within it. Racing threads may pass it by one step each.
 */
static bool cache_take_budget(struct cache *cache, size_t class, size_t count)
{
	const size_t more =
		count * class_size(class) * (class < CLASS_SLAB_END ? 1 : REGION_WEIGHT);
	const size_t budget = BUDGET_BASE + arenas_count() * BUDGET_PER_ARENA +
			      relaxed_load(&supply_trend.live) / BUDGET_LIVE_SHARE;

	if (relaxed_load(&caches.room_bytes) + more > budget &&
	    (cache->room_bytes + more) * relaxed_load(&caches.count) > budget)
		return false;
	relaxed_add(&caches.room_bytes, more);
	cache->room_bytes += more;
	return true;
}

/* Starts a slow path: locks, and gives the class any room it has earned. Returns its room. */
static size_t cache_lock_and_widen(struct cache *cache, size_t class)
{
	size_t room, wider;

	ASSERT(cache == cache_current() && class >= CLASS_FIRST && class < CLASS_END);
	lock_acquire(&cache->lock);
	room = size_excess((size_t)relaxed_load(&cache->push_limit[class]),
			   (size_t)cache->bottom[class]);
	wider = cache_next_room(cache, class, room);
	if (wider > room && cache_take_budget(cache, class, wider - room))
		room = wider;
	if (room > cache->slot_count[class])
		cache_give_slots(cache, class, room);
	if (unlikely(!cache->reciprocal[class]))
		cache->reciprocal[class] = class_reciprocal(class);
	cache_keep(cache, class, cache_count(cache, class));
	if (room)
		relaxed_store(&cache->push_limit[class], cache->bottom[class] + (int32_t)room);
	cache_note_use(cache);
	return room;
}

void cache_undo_pop(size_t class)
{
	_Atomic int32_t *top = &fallow_thread_cache->top[class];

	/* Threads race on the tops of cache_none, which need only stay at or below zero. */
	atomic_store_explicit(top, cache_current() ? relaxed_load(top) + 1 : 0,
			      memory_order_release);
}

void *cache_take(struct cache *cache, size_t class)
{
	size_t batch = (cache_lock_and_widen(cache, class) + 1) / 2;
	void *block = NULL;

	if (!batch && !cache_count(cache, class)) {
		supply_take(cache->arena, class, &block + 1, 1);
	} else if (!cache_count(cache, class)) {
		int32_t end = cache->bottom[class] + (int32_t)batch;

		relaxed_store(&cache->top[class], cache->bottom[class]);
		batch = supply_take(cache->arena, class, &cache->slots[end], batch);
		relaxed_store(&cache->top[class], end);
		cache_keep(cache, class, batch);
	}
	if (cache_count(cache, class)) {
		const int32_t top = relaxed_load(&cache->top[class]) - 1;

		relaxed_store(&cache->top[class], top);
		block = cache->slots[top];
	}
	lock_release(&cache->lock);
	return block;
}

/* Aborts if @block is among the @count blocks just below @end. */
static void cache_require_not_among(void *const *end, size_t count, const void *block)
{
	while (count--) {
		if (*--end == block)
			misuse_double_free(block);
	}
}

void cache_require_absent(struct cache *cache, size_t class, const void *block)
{
	lock_acquire(&cache->lock);
	cache_require_not_among(&cache->remote[cache->remote_count], cache->remote_count, block);
	cache_require_not_among(&cache->slots[cache->top[class]], cache_count(cache, class), block);
	lock_release(&cache->lock);
}

void cache_put(struct cache *cache, size_t class, void *block)
{
	size_t room = cache_lock_and_widen(cache, class);
	size_t count = cache_count(cache, class);
	int32_t top = relaxed_load(&cache->top[class]);

	cache_require_not_among(&cache->slots[top], size_min(count, GUARD_SLOTS), block);
	if (!room) {
		supply_put(class, &block, 1);
		lock_release(&cache->lock);
		return;
	}
	/* The blocks at the bottom are the ones that have been out of use longest. */
	if (count >= room) {
		supply_put(class, &cache->slots[cache->bottom[class]], count - room / 2);
		cache_keep(cache, class, room / 2);
	}
	top = relaxed_load(&cache->top[class]);
	ASSERT(top < relaxed_load(&cache->push_limit[class]));
	cache->slots[top] = block;
	relaxed_store(&cache->top[class], top + 1);
	lock_release(&cache->lock);
}

void cache_return_remote(struct cache *cache)
{
	lock_assert_held(&cache->lock);
	supply_put_mixed(cache->remote, cache->remote_count);
	cache->remote_count = 0;
}

void cache_put_remote(struct cache *cache, void *block)
{
	lock_acquire(&cache->lock);
	cache_require_not_among(&cache->remote[cache->remote_count],
				size_min(cache->remote_count, GUARD_SLOTS), block);
	ASSERT(cache == cache_current() && cache->remote_count < CACHE_REMOTE_MAX);
	cache->remote[cache->remote_count++] = block;
	if (cache->remote_count == CACHE_REMOTE_MAX)
		cache_return_remote(cache);
	cache_note_use(cache);
	lock_release(&cache->lock);
}

/* The class has no room now, so its next use takes a slow path and asks for a purge round. */
static void cache_drain_class(struct cache *cache, size_t class, int32_t floor)
{
	int32_t top = atomic_load_explicit(&cache->top[class], memory_order_acquire);
	void *blocks[DRAIN_BATCH];

	lock_assert_held(&cache->lock);
	while (top > floor) {
		const size_t count = size_min((size_t)(top - floor), DRAIN_BATCH);

		/* The owner may be reading these slots, and supply_put() reorders its input. */
		memcpy(blocks, &cache->slots[floor], count * sizeof(void *));
		supply_put(class, blocks, count);
		floor += (int32_t)count;
	}
	cache_set_floor(cache, class, floor);
}

void cache_drain(struct cache *cache, enum cache_owner owner)
{
	int32_t floors[CLASS_END];
	bool fenced;

	lock_assert_held(&cache->lock);
	if (!cache->is_in_use)
		return;
	cache_return_remote(cache);
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		floors[class] = relaxed_load(&cache->floor[class]);
		cache_set_floor(cache, class, INT32_MAX);
		relaxed_store(&cache->push_limit[class], 0);
		cache->misses[class] = 0;
	}
	relaxed_sub(&caches.room_bytes, cache->room_bytes);
	cache->room_bytes = 0;
	fenced = owner == CACHE_OWNER_STILL || !sys_fence_threads();
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		if (fenced)
			cache_drain_class(cache, class, floors[class]);
		else
			cache_set_floor(cache, class, floors[class]);
	}
	cache->is_in_use = !fenced;
}

void cache_enter_child(struct cache *cache, bool sound)
{
	if (!sound)
		cache->remote_count = 0;
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		/* The owner may have vanished between a failed pop and cache_undo_pop(). */
		if (!sound || relaxed_load(&cache->top[class]) < relaxed_load(&cache->floor[class]))
			cache_keep(cache, class, 0);
	}
}

void cache_check(struct cache *cache)
{
	lock_assert_held(&cache->lock);
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		int32_t bottom = cache->bottom[class];
		int32_t end = bottom + cache->slot_count[class];
		int32_t floor = relaxed_load(&cache->floor[class]);
		int32_t top = relaxed_load(&cache->top[class]);

		REQUIRE(bottom <= floor && floor <= end && end <= cache->slots_given);
		REQUIRE(floor - 1 <= top && top <= end &&
			relaxed_load(&cache->push_limit[class]) <= end);
	}
}
