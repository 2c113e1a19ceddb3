// SPDX-License-Identifier: MIT
/* Decides when slabs are purged. The figures are hints, so threads may race on them. */
#include "malloc/shrink.h"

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
} shrink;

void shrink_note_taken(size_t size)
{
	size_t fall;

	if (unlikely(relaxed_load(&shrink.is_shrinking)))
		relaxed_store(&shrink.is_shrinking, false);
	if (surplus_may_wait())
		return;
	fall = relaxed_load(&shrink.fall);
	relaxed_store(&shrink.fall, size_excess(fall, size));
	surplus_note_taken(size_excess(size, fall));
}

void shrink_note_freed(size_t size)
{
	if (!surplus_may_wait())
		relaxed_store(&shrink.fall, relaxed_load(&shrink.fall) + size);
}

void shrink_note_purge(void)
{
	relaxed_store(&shrink.fall, 0);
}

size_t shrink_live_bytes(void)
{
	return relaxed_load(&shrink.live_at_look);
}

bool shrink_heap_is_shrinking(void)
{
	return relaxed_load(&shrink.is_shrinking) && !surplus_may_wait();
}

/* Cached blocks go first: a few of them, freed at random, would keep every slab. */
static void shrink_everything(void)
{
	struct cache *cache = threads_cache();

	if (region_keeps(relaxed_load(&shrink.fall))) {
		relaxed_store(&shrink.fall, 0);
		return;
	}
	if (cache) {
		lock_acquire(&cache->lock);
		cache_drain(cache, CACHE_OWNER_STILL);
		lock_release(&cache->lock);
	}
	surplus_note_shed(atomic_exchange(&shrink.fall, 0));
	relaxed_store(&shrink.is_shrinking, true);
	central_for_each(central) central_shrink(central, SIZE_MAX);
}

static void shrink_for_growth(size_t growth)
{
	size_t live = large_bytes(), spare = 0, wanted;

	central_for_each(central)
	{
		live += relaxed_load(&central->taken_blocks) * central->class.size;
		spare += central_spare_bytes(central);
	}
	relaxed_store(&shrink.live_at_look, live);
	wanted = size_min(size_excess(spare, size_max(live / SPARE_SHARE, SPARE_MIN)),
			  RETURN_FACTOR * growth);
	if (wanted && (settings.return_after == NEVER || region_keeps(spare)))
		wanted = 0;
	central_for_each(central)
	{
		if (wanted && central_spare_bytes(central))
			wanted = size_excess(
				wanted,
				central_shrink(central,
					       size_min(wanted, central_spare_bytes(central))));
		central_forget_demand(central);
	}
}

void shrink_poll(void)
{
	const uint64_t growth =
		counter_read(COUNTER_FRESH_BYTES) + relaxed_load(&slab_refilled_bytes);
	uint64_t at_look = relaxed_load(&shrink.growth_at_look);

	if (role_current != ROLE_HOST)
		return;
	/* The count of fresh bytes starts again in a child. */
	if (unlikely(growth - at_look >= LOOK_MIN + shrink_live_bytes() / LOOK_SHARE) &&
	    atomic_compare_exchange_strong(&shrink.growth_at_look, &at_look, growth))
		shrink_for_growth(size_excess(growth, at_look));
	if (!surplus_may_wait() &&
	    (relaxed_load(&surplus_is_due) || relaxed_load(&shrink.fall) > surplus_allowance()))
		shrink_everything();
}
