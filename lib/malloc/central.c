/* SPDX-License-Identifier: MIT */
/*
 * Moves blocks and slabs in and out of central free lists. Any thread puts a block back on the list
 * that it came from, so a block does not wait for the thread that allocated it to wake.
 */
#include "malloc/central.h"

#include "malloc/misuse.h"
#include "region/reservation.h"

/* A shrinking list keeps free blocks for this many times its recent demand. */
#define DEMAND_AHEAD 8

/* Only the lock's holder writes these, so it needs no atomic instruction. */
#define central_adjust(figure, change) relaxed_store(figure, relaxed_load(figure) + (change))

static struct slab *central_slab(struct list *link)
{
	return container_of(link, struct slab, region.link);
}

static void central_empty_lists(struct central *central)
{
	for (int list = 0; list < CENTRAL_LIST_COUNT; list++)
		list_init(&central->lists[list]);
}

void central_init(struct central *central, size_t class)
{
	*central = (struct central){ .lock = LOCK_INITIALIZER(RANK_CENTRAL_LIST),
				     .class = slab_class(class) };
	central_empty_lists(central);
}

static struct slab *central_first_slab(struct central *central)
{
	lock_assert_held(&central->lock);
	for (int list = 0; list < CENTRAL_LIST_COUNT; list++) {
		if (!list_is_empty(&central->lists[list]))
			return central_slab(central->lists[list].next);
	}
	return NULL;
}

/* Call this before a block is taken from @slab or put into it. */
static void central_note_use(struct central *central, struct slab *slab)
{
	lock_assert_held(&central->lock);
	ASSERT(slab->central == central);
	if (likely(!slab->is_purged))
		return;
	slab->is_purged = false;
	central_adjust(&central->purged_blocks, -(size_t)slab->free_count);
}

static size_t central_take_locked(struct central *central, void **end, size_t count)
{
	size_t taken = 0;

	lock_assert_held(&central->lock);
	ASSERT(count);
	for (struct slab *slab; taken < count && (slab = central_first_slab(central));) {
		central_note_use(central, slab);
		taken += slab_take(slab, &central->class, end - taken, count - taken);
		if (!slab->free_count || slab->epoch != central->epoch) {
			list_remove(&slab->region.link);
			if (slab->free_count)
				list_push_front(&central->lists[CENTRAL_ACTIVE],
						&slab->region.link);
			slab->epoch = central->epoch;
		}
	}
	central_adjust(&central->free_blocks, -taken);
	central_adjust(&central->taken_blocks, taken);
	central_adjust(&central->demand, taken);
	return taken;
}

/* Locks, and adds a new slab unless @grow_on is NULL. Without memory for one it does neither. */
static ALWAYS_INLINE bool central_lock_to_take(struct central *central,
					       const struct target *grow_on)
{
	struct slab *slab = grow_on ? slab_create(&central->class, grow_on,
						  relaxed_load(&central->slab_count)) :
				      NULL;

	if (grow_on && !slab)
		return false;
	lock_acquire(&central->lock);
	if (slab) {
		slab->central = central;
		slab->epoch = central->epoch;
		list_push_back(&central->lists[CENTRAL_ACTIVE], &slab->region.link);
		central_adjust(&central->slab_count, 1);
		central_adjust(&central->free_blocks, slab->capacity);
	}
	return true;
}

size_t central_take(struct central *central, const struct target *grow_on, void **end, size_t count)
{
	size_t taken;

	if (!(grow_on || relaxed_load(&central->free_blocks)) ||
	    !central_lock_to_take(central, grow_on))
		return 0;
	taken = central_take_locked(central, end, count);
	lock_release(&central->lock);
	return taken;
}

struct calloc_block central_take_for_calloc(struct central *central, const struct target *grow_on)
{
	const struct slab *slab;
	void *block = NULL;
	bool is_zero;

	if (!central_lock_to_take(central, grow_on))
		return (struct calloc_block){ 0 };
	slab = central_first_slab(central);
	is_zero = slab && slab_next_is_zero(slab, &central->class);
	central_take_locked(central, &block + 1, 1);
	lock_release(&central->lock);
	return (struct calloc_block){ block, is_zero };
}

/* @slab is empty and on no list. */
static void central_free_slab(struct central *central, struct slab *slab)
{
	lock_assert_held(&central->lock);
	central_adjust(&central->slab_count, -1U);
	central_adjust(&central->free_blocks, -(size_t)slab->capacity);
	slab_destroy(slab);
}

/* Puts back the leading @blocks that lie in @slab. Returns how many it used up, at least one. */
static size_t central_put_run(struct central *central, struct slab *slab, void *const *blocks,
			      size_t count)
{
	bool listed = slab->free_count;
	bool spare;
	size_t done;

	lock_assert_held(&central->lock);
	if (unlikely(slab->epoch < central->first_epoch))
		return 1;
	central_note_use(central, slab);
	done = slab_put(slab, &central->class, blocks, count);
	central_adjust(&central->free_blocks, done);
	central_adjust(&central->taken_blocks, -done);

	/* An empty slab stays only while the list would otherwise need a new one at once. */
	spare = slab->free_count == slab->capacity &&
		relaxed_load(&central->free_blocks) >= slab->capacity * 3U / 2 + 1;
	if (likely(listed && slab->epoch == central->epoch && !spare))
		return done;
	if (listed)
		list_remove(&slab->region.link);
	slab->epoch = central->epoch;
	if (spare)
		central_free_slab(central, slab);
	else
		list_push_back(&central->lists[CENTRAL_ACTIVE], &slab->region.link);
	return done;
}

/* *@reservation held the previous block, and so most likely holds this one. */
static ALWAYS_INLINE struct slab *central_slab_around(struct reservation **reservation,
						      size_t class, const char *block)
{
	if (unlikely(!span_contains(reservation_span(*reservation), block)))
		*reservation = reservation_of(block);
	if (unlikely(reservation_entry(*reservation, block)->tag != class))
		misuse_no_block(block);
	return slab_of_region(reservation_region(*reservation, block));
}

void central_put(size_t class, void **blocks, size_t count)
{
	struct reservation *reservation = reservations;

	ASSERT(class >= CLASS_FIRST && class < CLASS_SLAB_END);
	while (count) {
		struct central *central =
			central_slab_around(&reservation, class, blocks[0])->central;
		size_t others = 0;

		lock_acquire(&central->lock);
		for (size_t i = 0; i < count;) {
			struct slab *slab = central_slab_around(&reservation, class, blocks[i]);

			if (likely(slab->central == central))
				i += central_put_run(central, slab, blocks + i, count - i);
			else
				blocks[others++] = blocks[i++];
		}
		lock_release(&central->lock);
		count = others;
	}
}

bool central_holds(size_t class, const char *block)
{
	struct reservation *reservation = reservations;
	struct slab *slab = central_slab_around(&reservation, class, block);
	struct central *central = slab->central;
	bool held;

	lock_acquire(&central->lock);
	held = slab_block_is_free(slab, &central->class, block);
	lock_release(&central->lock);
	return held;
}

static void central_begin_epoch(struct central *central)
{
	lock_assert_held(&central->lock);
	list_append_all(&central->lists[CENTRAL_AGEING], &central->lists[CENTRAL_ACTIVE]);
	central->epoch++;
}

/*
 * Frees or purges the first ageing slab, and returns the bytes given up. If the slab's huge pages
 * must be split first, it does only that, without the lock, and records the slab in *@prepared.
 */
static size_t central_purge_one(struct central *central, struct slab **prepared)
{
	struct slab *slab = central_slab(central->lists[CENTRAL_AGEING].next);
	const struct span span = slab->region.span;
	size_t given_up = 0;

	lock_assert_held(&central->lock);
	ASSERT(slab->free_count && !slab->is_purged && slab->epoch != central->epoch);
	if (slab->free_count == slab->capacity) {
		given_up = span.size - slab_returned_bytes(slab);
		list_remove(&slab->region.link);
		central_free_slab(central, slab);
	} else if (slab != *prepared && slab_spare_pages(slab, &central->class)) {
		*prepared = slab;
		lock_release(&central->lock);
		reclaim_split_huge_pages(span);
		lock_acquire(&central->lock);
	} else {
		given_up = slab_return_spare_pages(slab, &central->class);
		slab->is_purged = true;
		central_adjust(&central->purged_blocks, slab->free_count);
		list_remove(&slab->region.link);
		list_push_back(&central->lists[CENTRAL_PURGED], &slab->region.link);
		lock_release_fairly(&central->lock);
		lock_acquire(&central->lock);
	}
	return given_up;
}

static void central_free_empty_slabs(struct central *central)
{
	struct list *ageing = &central->lists[CENTRAL_AGEING];

	lock_assert_held(&central->lock);
	for (struct list *link = ageing->next; link != ageing;) {
		struct slab *slab = central_slab(link);

		link = link->next;
		if (slab->free_count == slab->capacity) {
			list_remove(&slab->region.link);
			central_free_slab(central, slab);
		}
	}
}

bool central_purge(struct central *central, enum purge_depth depth, bool return_pages)
{
	struct slab *prepared = NULL;
	bool young;

	if (!relaxed_load(&central->slab_count))
		return false;
	lock_acquire(&central->lock);
	if (depth != PURGE_IDLE)
		central_begin_epoch(central);
	if (depth == PURGE_REGIONS)
		central_free_empty_slabs(central);
	while (return_pages && !list_is_empty(&central->lists[CENTRAL_AGEING]))
		central_purge_one(central, &prepared);
	young = !list_is_empty(&central->lists[CENTRAL_ACTIVE]);
	central_begin_epoch(central);
	lock_release(&central->lock);
	return young || depth == PURGE_REGIONS;
}

size_t central_spare_bytes(const struct central *central)
{
	return size_excess(relaxed_load(&central->free_blocks),
			   relaxed_load(&central->purged_blocks) +
				   DEMAND_AHEAD * relaxed_load(&central->demand)) *
	       central->class.size;
}

void central_forget_demand(struct central *central)
{
	if (relaxed_load(&central->demand))
		relaxed_store(&central->demand, 0);
}

size_t central_shrink(struct central *central, size_t size)
{
	struct slab *prepared = NULL;
	size_t given_up = 0;

	if (relaxed_load(&central->free_blocks) == relaxed_load(&central->purged_blocks))
		return 0;
	lock_acquire(&central->lock);
	central_begin_epoch(central);
	while (given_up < size && !list_is_empty(&central->lists[CENTRAL_AGEING]))
		given_up += central_purge_one(central, &prepared);
	lock_release(&central->lock);
	return given_up;
}

void central_enter_child(struct central *central)
{
	if (!lock_break(&central->lock))
		return;
	central_empty_lists(central);
	central->first_epoch = ++central->epoch;
	relaxed_store(&central->free_blocks, 0);
	relaxed_store(&central->purged_blocks, 0);
	relaxed_store(&central->slab_count, 0);
}

void central_check(struct central *central)
{
	size_t free_blocks = 0, purged_blocks = 0, slabs = 0;

	lock_acquire(&central->lock);
	for (int list = 0; list < CENTRAL_LIST_COUNT; list++) {
		list_for_each(slab, &central->lists[list], const struct slab, region.link) {
			const char *start = slab->region.span.start;

			REQUIRE(list_link_is_sound(&slab->region.link) &&
				slab->central == central && slab->free_count);
			REQUIRE((slab->epoch == central->epoch) == (list == CENTRAL_ACTIVE));
			REQUIRE(reservation_entry(reservation_of(start), start)->tag ==
				central->class.class);
			slab_check(slab, &central->class);
			REQUIRE(slab->is_purged == (list == CENTRAL_PURGED));
			free_blocks += slab->free_count;
			purged_blocks += slab->is_purged ? slab->free_count : 0;
			slabs++;
		}
	}
	REQUIRE(free_blocks == relaxed_load(&central->free_blocks));
	REQUIRE(purged_blocks == relaxed_load(&central->purged_blocks));
	REQUIRE(slabs <= relaxed_load(&central->slab_count));
	lock_release(&central->lock);
}
