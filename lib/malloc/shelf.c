/* SPDX-License-Identifier: MIT */
/*
 * Shelves. Any thread puts a block back on the shelf that it came from, so a block freed far from
 * a sleeping owner is as free as any other.
 */
#include "malloc/shelf.h"

#include "malloc/misuse.h"
#include "region/reservation.h"

/* Free blocks are left to be reused if this many times the latest demand would take them. */
#define DEMAND_AHEAD 8

/* Only the lock's holder writes these, so it needs no atomic instruction. */
#define shelf_adjust(figure, change) relaxed_store(figure, relaxed_load(figure) + (change))

static struct slab *shelf_slab(struct list *link)
{
	return container_of(link, struct slab, region.link);
}

static void shelf_empty_lists(struct shelf *shelf)
{
	for (int list = 0; list < SHELF_LIST_COUNT; list++)
		list_init(&shelf->lists[list]);
}

void shelf_init(struct shelf *shelf, size_t class)
{
	*shelf = (struct shelf){ .class = slab_class(class) };
	shelf_empty_lists(shelf);
}

static struct slab *shelf_first_slab(struct shelf *shelf)
{
	for (int list = 0; list < SHELF_LIST_COUNT; list++) {
		if (!list_is_empty(&shelf->lists[list]))
			return shelf_slab(shelf->lists[list].next);
	}
	return NULL;
}

/* Comes before a block is taken from @slab or put into it. */
static void shelf_wake_slab(struct shelf *shelf, struct slab *slab)
{
	if (likely(!slab->is_rested))
		return;
	slab->is_rested = false;
	shelf_adjust(&shelf->rested_blocks, -(size_t)slab->free_count);
}

static size_t shelf_take_locked(struct shelf *shelf, void **end, size_t count)
{
	size_t taken = 0;

	for (struct slab *slab; taken < count && (slab = shelf_first_slab(shelf));) {
		shelf_wake_slab(shelf, slab);
		taken += slab_take(slab, &shelf->class, end - taken, count - taken);
		if (!slab->free_count || slab->epoch != shelf->epoch) {
			list_remove(&slab->region.link);
			if (slab->free_count)
				list_push_front(&shelf->lists[SHELF_ACTIVE], &slab->region.link);
			slab->epoch = shelf->epoch;
		}
	}
	shelf_adjust(&shelf->free_blocks, -taken);
	shelf_adjust(&shelf->taken_blocks, taken);
	shelf_adjust(&shelf->demand, taken);
	return taken;
}

size_t shelf_take(struct shelf *shelf, void **end, size_t count)
{
	size_t taken;

	if (!relaxed_load(&shelf->free_blocks))
		return 0;
	lock_acquire(&shelf->lock);
	taken = shelf_take_locked(shelf, end, count);
	lock_release(&shelf->lock);
	return taken;
}

/* Returns whether it could, and then holds the lock. */
static bool shelf_add_slab_and_lock(struct shelf *shelf, const struct target *target)
{
	struct slab *slab = slab_create(&shelf->class, target, relaxed_load(&shelf->slab_count));

	if (!slab)
		return false;
	slab->shelf = shelf;
	lock_acquire(&shelf->lock);
	slab->epoch = shelf->epoch;
	list_push_back(&shelf->lists[SHELF_ACTIVE], &slab->region.link);
	shelf_adjust(&shelf->slab_count, 1);
	shelf_adjust(&shelf->free_blocks, slab->capacity);
	return true;
}

size_t shelf_take_fresh(struct shelf *shelf, const struct target *target, void **end, size_t count)
{
	size_t taken;

	if (!shelf_add_slab_and_lock(shelf, target))
		return 0;
	taken = shelf_take_locked(shelf, end, count);
	lock_release(&shelf->lock);
	return taken;
}

struct zeroing shelf_take_for_zeroing(struct shelf *shelf, const struct target *target)
{
	const struct slab *slab;
	void *block = NULL;
	bool is_zero;

	if (!target)
		lock_acquire(&shelf->lock);
	else if (!shelf_add_slab_and_lock(shelf, target))
		return (struct zeroing){ 0 };
	slab = shelf_first_slab(shelf);
	is_zero = slab && slab_next_is_zero(slab, &shelf->class);
	shelf_take_locked(shelf, &block + 1, 1);
	lock_release(&shelf->lock);
	return (struct zeroing){ block, is_zero };
}

/* @slab is empty and on no list. */
static void shelf_free_slab(struct shelf *shelf, struct slab *slab)
{
	shelf_adjust(&shelf->slab_count, -1U);
	shelf_adjust(&shelf->free_blocks, -(size_t)slab->capacity);
	slab_destroy(slab);
}

/* Returns how many blocks it used up, at least one. */
static size_t shelf_put_run(struct shelf *shelf, struct slab *slab, void *const *blocks,
			    size_t count)
{
	bool listed = slab->free_count;
	bool spare;
	size_t done;

	if (unlikely(slab->epoch < shelf->first_epoch))
		return 1;
	shelf_wake_slab(shelf, slab);
	done = slab_put(slab, &shelf->class, blocks, count);
	shelf_adjust(&shelf->free_blocks, done);
	shelf_adjust(&shelf->taken_blocks, -done);

	/* An empty slab stays only while the shelf would otherwise need a new one at once. */
	spare = slab->free_count == slab->capacity &&
		relaxed_load(&shelf->free_blocks) >= slab->capacity * 3U / 2 + 1;
	if (likely(listed && slab->epoch == shelf->epoch && !spare))
		return done;
	if (listed)
		list_remove(&slab->region.link);
	slab->epoch = shelf->epoch;
	if (spare)
		shelf_free_slab(shelf, slab);
	else
		list_push_back(&shelf->lists[SHELF_ACTIVE], &slab->region.link);
	return done;
}

/* @reservation is where the last block was, and so most likely where this one is. */
static ALWAYS_INLINE struct slab *shelf_slab_around(struct reservation **reservation, size_t class,
						    const char *block)
{
	if (unlikely(!span_contains(reservation_span(*reservation), block)))
		*reservation = reservation_of(block);
	if (unlikely(reservation_entry(*reservation, block)->tag != class))
		misuse_no_block(block);
	return slab_of_region(reservation_region(*reservation, block));
}

void shelf_put(size_t class, void **blocks, size_t count)
{
	struct reservation *reservation = reservations;

	while (count) {
		struct shelf *shelf = shelf_slab_around(&reservation, class, blocks[0])->shelf;
		size_t others = 0;

		lock_acquire(&shelf->lock);
		for (size_t i = 0; i < count;) {
			struct slab *slab = shelf_slab_around(&reservation, class, blocks[i]);

			if (likely(slab->shelf == shelf))
				i += shelf_put_run(shelf, slab, blocks + i, count - i);
			else
				blocks[others++] = blocks[i++];
		}
		lock_release(&shelf->lock);
		count = others;
	}
}

bool shelf_holds(size_t class, const char *block)
{
	struct reservation *reservation = reservations;
	struct slab *slab = shelf_slab_around(&reservation, class, block);
	struct shelf *shelf = slab->shelf;
	bool held;

	lock_acquire(&shelf->lock);
	held = slab_block_is_free(slab, &shelf->class, block);
	lock_release(&shelf->lock);
	return held;
}

static void shelf_begin_epoch(struct shelf *shelf)
{
	list_append_all(&shelf->lists[SHELF_AGEING], &shelf->lists[SHELF_ACTIVE]);
	shelf->epoch++;
}

/* Deals with the first ageing slab, unless it must let go of the lock to prepare for that. Returns the bytes given up. */
static size_t shelf_rest_one(struct shelf *shelf, struct slab **prepared)
{
	struct slab *slab = shelf_slab(shelf->lists[SHELF_AGEING].next);
	const struct span span = slab->region.span;
	size_t given_up = 0;

	if (slab->free_count == slab->capacity) {
		given_up = span.size - slab_returned_bytes(slab);
		list_remove(&slab->region.link);
		shelf_free_slab(shelf, slab);
	} else if (slab != *prepared && slab_spare_pages(slab, &shelf->class)) {
		*prepared = slab;
		lock_release(&shelf->lock);
		region_split_huge_pages(span);
		lock_acquire(&shelf->lock);
	} else {
		given_up = slab_return_spare_pages(slab, &shelf->class);
		slab->is_rested = true;
		shelf_adjust(&shelf->rested_blocks, slab->free_count);
		list_remove(&slab->region.link);
		list_push_back(&shelf->lists[SHELF_RESTED], &slab->region.link);
		lock_release_fairly(&shelf->lock);
		lock_acquire(&shelf->lock);
	}
	return given_up;
}

static void shelf_free_empty_slabs(struct shelf *shelf)
{
	struct list *ageing = &shelf->lists[SHELF_AGEING];

	for (struct list *link = ageing->next; link != ageing;) {
		struct slab *slab = shelf_slab(link);

		link = link->next;
		if (slab->free_count == slab->capacity) {
			list_remove(&slab->region.link);
			shelf_free_slab(shelf, slab);
		}
	}
}

bool shelf_upkeep(struct shelf *shelf, enum upkeep_depth depth, bool return_pages)
{
	struct slab *prepared = NULL;
	bool young;

	if (!relaxed_load(&shelf->slab_count))
		return false;
	lock_acquire(&shelf->lock);
	if (depth != UPKEEP_IDLE)
		shelf_begin_epoch(shelf);
	if (depth == UPKEEP_REGIONS)
		shelf_free_empty_slabs(shelf);
	while (return_pages && !list_is_empty(&shelf->lists[SHELF_AGEING]))
		shelf_rest_one(shelf, &prepared);
	young = !list_is_empty(&shelf->lists[SHELF_ACTIVE]);
	shelf_begin_epoch(shelf);
	lock_release(&shelf->lock);
	return young || depth == UPKEEP_REGIONS;
}

size_t shelf_spare_bytes(const struct shelf *shelf)
{
	return size_excess(relaxed_load(&shelf->free_blocks),
			   relaxed_load(&shelf->rested_blocks) +
				   DEMAND_AHEAD * relaxed_load(&shelf->demand)) *
	       shelf->class.size;
}

void shelf_forget_demand(struct shelf *shelf)
{
	if (relaxed_load(&shelf->demand))
		relaxed_store(&shelf->demand, 0);
}

size_t shelf_purge(struct shelf *shelf, size_t size)
{
	struct slab *prepared = NULL;
	size_t given_up = 0;

	if (relaxed_load(&shelf->free_blocks) == relaxed_load(&shelf->rested_blocks))
		return 0;
	lock_acquire(&shelf->lock);
	shelf_begin_epoch(shelf);
	while (given_up < size && !list_is_empty(&shelf->lists[SHELF_AGEING]))
		given_up += shelf_rest_one(shelf, &prepared);
	lock_release(&shelf->lock);
	return given_up;
}

void shelf_enter_child(struct shelf *shelf)
{
	if (!lock_break(&shelf->lock))
		return;
	shelf_empty_lists(shelf);
	shelf->first_epoch = ++shelf->epoch;
	relaxed_store(&shelf->free_blocks, 0);
	relaxed_store(&shelf->rested_blocks, 0);
	relaxed_store(&shelf->slab_count, 0);
}

void shelf_check(struct shelf *shelf)
{
	size_t free_blocks = 0, rested_blocks = 0, slabs = 0;
	struct list *link;

	lock_acquire(&shelf->lock);
	for (int list = 0; list < SHELF_LIST_COUNT; list++) {
		list_for_each(link, &shelf->lists[list]) {
			const struct slab *slab = shelf_slab(link);
			const char *start = slab->region.span.start;

			REQUIRE(list_link_is_sound(link) && slab->shelf == shelf &&
				slab->free_count);
			REQUIRE((slab->epoch == shelf->epoch) == (list == SHELF_ACTIVE));
			REQUIRE(reservation_entry(reservation_of(start), start)->tag ==
				shelf->class.class);
			slab_check(slab, &shelf->class);
			REQUIRE(slab->is_rested == (list == SHELF_RESTED));
			free_blocks += slab->free_count;
			rested_blocks += slab->is_rested ? slab->free_count : 0;
			slabs++;
		}
	}
	REQUIRE(free_blocks == relaxed_load(&shelf->free_blocks));
	REQUIRE(rested_blocks == relaxed_load(&shelf->rested_blocks));
	REQUIRE(slabs <= relaxed_load(&shelf->slab_count));
	lock_release(&shelf->lock);
}
