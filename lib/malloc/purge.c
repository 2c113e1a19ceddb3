// SPDX-License-Identifier: MIT
/* Decides when slabs are purged. The figures are hints, so threads may race on them. */
#include "malloc/purge.h"

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/settings.h"
#include "base/threads/role.h"
#include "malloc/arena.h"
#include "malloc/large.h"
#include "malloc/threads.h"
#include "region/surplus.h"

/* The slabs are looked at each time that the heap has grown by this share of what is live. */
#define LOOK_SHARE 64
#define LOOK_MIN MIB

/* They may keep this share free. Past it, more is given up than the heap has grown by. */
#define SPARE_SHARE 16
#define SPARE_MIN (2 * MIB)
#define RETURN_FACTOR 2

static struct {
	_Alignas(CACHE_LINE) _Atomic size_t
		fall; /* of the bytes taken from slabs, since their peak or the last purge */
	_Atomic bool is_shrinking;

	_Alignas(CACHE_LINE) _Atomic uint64_t growth_at_look;
	_Atomic size_t live_at_look;
} purge;

void purge_note_taken(size_t size)
{
	size_t fall;

	if (unlikely(relaxed_load(&purge.is_shrinking)))
		relaxed_store(&purge.is_shrinking, false);
	if (surplus_may_wait())
		return;
	fall = relaxed_load(&purge.fall);
	relaxed_store(&purge.fall, size_excess(fall, size));
	surplus_note_taken(size_excess(size, fall));
}

void purge_note_freed(size_t size)
{
	if (!surplus_may_wait())
		relaxed_store(&purge.fall, relaxed_load(&purge.fall) + size);
}

void purge_note_upkeep(void)
{
	relaxed_store(&purge.fall, 0);
}

size_t purge_live_bytes(void)
{
	return relaxed_load(&purge.live_at_look);
}

bool purge_heap_is_shrinking(void)
{
	return relaxed_load(&purge.is_shrinking) && !surplus_may_wait();
}

/* Cached blocks go first: a few of them, freed at random, would keep every slab. */
static void purge_everything(void)
{
	struct cache *cache = threads_cache();

	if (region_keeps(relaxed_load(&purge.fall))) {
		relaxed_store(&purge.fall, 0);
		return;
	}
	if (cache) {
		lock_acquire(&cache->lock);
		cache_drain(cache, CACHE_OWNER_STILL);
		lock_release(&cache->lock);
	}
	surplus_note_shed(atomic_exchange(&purge.fall, 0));
	relaxed_store(&purge.is_shrinking, true);
	shelf_for_each(shelf)
		shelf_purge(shelf, SIZE_MAX);
}

static void purge_for_growth(size_t growth)
{
	size_t live = large_bytes(), spare = 0, wanted;

	shelf_for_each(shelf) {
		live += relaxed_load(&shelf->taken_blocks) * shelf->class.size;
		spare += shelf_spare_bytes(shelf);
	}
	relaxed_store(&purge.live_at_look, live);
	wanted = size_min(size_excess(spare, size_max(live / SPARE_SHARE, SPARE_MIN)),
			  RETURN_FACTOR * growth);
	if (wanted && (settings.return_after == NEVER || region_keeps(spare)))
		wanted = 0;
	shelf_for_each(shelf) {
		if (wanted && shelf_spare_bytes(shelf))
			wanted = size_excess(
				wanted,
				shelf_purge(shelf, size_min(wanted, shelf_spare_bytes(shelf))));
		shelf_forget_demand(shelf);
	}
}

void purge_poll(void)
{
	const uint64_t growth =
		counter_read(COUNTER_FRESH_BYTES) + relaxed_load(&slab_refilled_bytes);
	uint64_t at_look = relaxed_load(&purge.growth_at_look);

	if (role_current != ROLE_HOST)
		return;
	/* The count of fresh bytes starts again in a child. */
	if (unlikely(growth - at_look >= LOOK_MIN + purge_live_bytes() / LOOK_SHARE) &&
	    atomic_compare_exchange_strong(&purge.growth_at_look, &at_look, growth))
		purge_for_growth(size_excess(growth, at_look));
	if (!surplus_may_wait() &&
	    (relaxed_load(&surplus_is_due) || relaxed_load(&purge.fall) > surplus_allowance()))
		purge_everything();
}
