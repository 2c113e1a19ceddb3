/* SPDX-License-Identifier: MIT */
/* The slow paths of a thread cache: refilling, spilling and draining its stacks. */
#include "malloc/cache.h"

#include <string.h>

#include "base/kernel/sys.h"
#include "malloc/misuse.h"
#include "malloc/shrink.h"
#include "malloc/supply.h"
#include "service/lifetime.h"

/* The most that a class may hold, within bounds on the count. */
#define SLAB_CLASS_BYTES (64 * KIB)
#define REGION_CLASS_BYTES (256 * KIB)
#define CAPACITY_MIN 4
#define CAPACITY_MAX 256

/* A class gets room once it has missed this often, and doubles it whenever that proves too little. */
#define MISSES_BEFORE_ROOM 8
#define FIRST_ROOM_BYTES (4 * KIB)

/* Its first slots are this few, so that those of many classes share a page. */
#define FEW_SLOTS 16

/* A caller of malloc may have little stack. */
#define DRAIN_BATCH 16

/* cache_push() looks this far below the top. */
#define GUARD_SLOTS 2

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

	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++)
		request.size += (size_t)(2 * GUARD_SLOTS + FEW_SLOTS + cache_capacity(class)) *
				sizeof(void *);
	region = region_allocate(&request);
	if (!region)
		return NULL;
	budget_add_cache();
	return memset(region->span.start, 0, sizeof(struct cache));
}

void cache_look_in(struct cache *cache, struct reservation *reservation)
{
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
	relaxed_store(&cache->bar[class],
		      sampler_is_on() || service_wants_polls() ? INT32_MAX : floor);
}

void cache_raise_bars(struct cache *cache)
{
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++)
		cache_set_floor(cache, class, relaxed_load(&cache->floor[class]));
}

/* Slots are given out in order of need, so that a thread which allocates little touches few pages of them. */
static void cache_give_slots(struct cache *cache, size_t class, size_t room)
{
	const size_t capacity = (size_t)cache_capacity(class);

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

	if (count && first != bottom)
		memmove(&cache->slots[bottom], &cache->slots[first], count * sizeof(void *));
	cache_set_floor(cache, class, bottom);
	relaxed_store(&cache->top[class], bottom + (int32_t)count);
}

static void cache_note_stocked(struct cache *cache)
{
	if (unlikely(!cache->stocked)) {
		cache->stocked = true;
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
	/* What is cached when the program goes idle would stay, and keep its slab. */
	if (shrink_heap_is_shrinking())
		return room ? room : first;
	return size_min(room ? 2 * room : size_max(first, 1), (size_t)cache_capacity(class));
}

/* Starts a slow path: takes the lock, and gives the class more room if it has earned that. Returns its room. */
static size_t cache_lock_and_widen(struct cache *cache, size_t class)
{
	size_t room, wider;

	lock_acquire(&cache->lock);
	room = size_excess((size_t)relaxed_load(&cache->limit[class]),
			   (size_t)cache->bottom[class]);
	wider = cache_next_room(cache, class, room);
	if (wider > room && budget_take(&cache->budget, class, wider - room))
		room = wider;
	if (room > cache->slot_count[class])
		cache_give_slots(cache, class, room);
	if (unlikely(!cache->reciprocal[class]))
		cache->reciprocal[class] = class_reciprocal(class);
	cache_keep(cache, class, cache_count(cache, class));
	if (room)
		relaxed_store(&cache->limit[class], cache->bottom[class] + (int32_t)room);
	cache_note_stocked(cache);
	return room;
}

void cache_undo_pop(struct cache *cache, size_t class)
{
	atomic_store_explicit(&cache->top[class], relaxed_load(&cache->top[class]) + 1,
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

static void cache_require_absent_locked(const struct cache *cache, size_t class, const void *block,
					size_t depth)
{
	void *const *top = &cache->slots[relaxed_load(&cache->top[class])];

	for (depth = size_min(depth, cache_count(cache, class)); depth; depth--) {
		if (*--top == block)
			misuse_double_free(block);
	}
}

static void cache_require_not_stray(const struct cache *cache, const void *block, size_t depth)
{
	for (size_t i = size_excess(cache->stray_count, depth); i < cache->stray_count; i++) {
		if (cache->strays[i] == block)
			misuse_double_free(block);
	}
}

void cache_require_absent(struct cache *cache, size_t class, const void *block)
{
	lock_acquire(&cache->lock);
	cache_require_not_stray(cache, block, SIZE_MAX);
	cache_require_absent_locked(cache, class, block, SIZE_MAX);
	lock_release(&cache->lock);
}

void cache_put(struct cache *cache, size_t class, void *block)
{
	size_t room = cache_lock_and_widen(cache, class);
	size_t count = cache_count(cache, class);
	int32_t top;

	cache_require_absent_locked(cache, class, block, GUARD_SLOTS);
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
	cache->slots[top] = block;
	relaxed_store(&cache->top[class], top + 1);
	lock_release(&cache->lock);
}

void cache_return_strays(struct cache *cache)
{
	supply_put_mixed(cache->strays, cache->stray_count);
	cache->stray_count = 0;
}

void cache_put_stray(struct cache *cache, void *block)
{
	lock_acquire(&cache->lock);
	cache_require_not_stray(cache, block, GUARD_SLOTS);
	cache->strays[cache->stray_count++] = block;
	if (cache->stray_count == CACHE_STRAYS_MAX)
		cache_return_strays(cache);
	cache_note_stocked(cache);
	lock_release(&cache->lock);
}

/* Closes the class, so that its next use takes a slow path and asks for upkeep again. */
static void cache_drain_class(struct cache *cache, size_t class, int32_t floor)
{
	int32_t top = atomic_load_explicit(&cache->top[class], memory_order_acquire);
	void *blocks[DRAIN_BATCH];

	while (top > floor) {
		const size_t count = size_min((size_t)(top - floor), DRAIN_BATCH);

		/* The owner may be reading these slots, and supply_put() writes to what it is given. */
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

	if (!cache->stocked)
		return;
	cache_return_strays(cache);
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		floors[class] = relaxed_load(&cache->floor[class]);
		cache_set_floor(cache, class, INT32_MAX);
		relaxed_store(&cache->limit[class], 0);
		cache->misses[class] = 0;
	}
	budget_give_back(&cache->budget);
	fenced = owner == CACHE_OWNER_STILL || !sys_fence_threads();
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		if (fenced)
			cache_drain_class(cache, class, floors[class]);
		else
			cache_set_floor(cache, class, floors[class]);
	}
	cache->stocked = !fenced;
}

void cache_enter_child(struct cache *cache, bool sound)
{
	if (!sound)
		cache->stray_count = 0;
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		/* Its owner may have vanished between a failed pop and the undoing of it. */
		if (!sound || relaxed_load(&cache->top[class]) < relaxed_load(&cache->floor[class]))
			cache_keep(cache, class, 0);
	}
}

void cache_check(struct cache *cache)
{
	lock_acquire(&cache->lock);
	for (size_t class = CLASS_FIRST; class < CLASS_END; class ++) {
		int32_t bottom = cache->bottom[class];
		int32_t end = bottom + cache->slot_count[class];
		int32_t floor = relaxed_load(&cache->floor[class]);
		int32_t top = relaxed_load(&cache->top[class]);

		REQUIRE(bottom <= floor && floor <= end && end <= cache->slots_given);
		REQUIRE(floor - 1 <= top && top <= end &&
			relaxed_load(&cache->limit[class]) <= end);
	}
	lock_release(&cache->lock);
}
