/* SPDX-License-Identifier: MIT */
/* Decides when thread caches are drained and slabs are purged. */
#include "malloc/shrink.h"

#include <fallow/malloc.h>

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "base/threads/role.h"
#include "malloc/large.h"
#include "malloc/supply.h"
#include "malloc/threads.h"
#include "region/allowance.h"
#include "region/purge.h"
#include "region/retain.h"

/* The slabs are looked at each time that the heap has grown by this share of what is live. */
#define LOOK_SHARE 64
#define LOOK_MIN MIB

/* They may keep this share free. Past it, they give up more than the heap has grown by. */
#define SPARE_SHARE 16
#define SPARE_MIN (2 * MIB)
#define RETURN_FACTOR 2

/* Cached blocks go first: a few of them, freed at random, would keep every slab. */
static void shrink_for_fall(void)
{
	struct cache *cache = cache_current();

	if (retain_covers_pool_and(relaxed_load(&supply_trend.fall))) {
		relaxed_store(&supply_trend.fall, 0);
		return;
	}
	if (cache) {
		lock_acquire(&cache->lock);
		cache_drain(cache, CACHE_OWNER_STILL);
		lock_release(&cache->lock);
	}
	allowance_note_returned(atomic_exchange(&supply_trend.fall, 0));
	relaxed_store(&supply_trend.is_shrinking, true);
	arenas_shrink_all();
}

static void shrink_for_growth(size_t growth)
{
	const struct arena_totals slabs = arenas_total();
	const size_t live = large_bytes() + slabs.taken;
	size_t wanted = size_min(size_excess(slabs.spare, size_max(live / SPARE_SHARE, SPARE_MIN)),
				 RETURN_FACTOR * growth);

	relaxed_store(&supply_trend.live, live);
	if (wanted && (settings.return_after == NEVER || retain_covers_pool_and(slabs.spare)))
		wanted = 0;
	arenas_shrink_spare(wanted);
}

void shrink_poll(void)
{
	const uint64_t growth =
		counter_read(COUNTER_FRESH_BYTES) + relaxed_load(&slab_refilled_bytes);
	uint64_t seen = relaxed_load(&supply_trend.growth);

	if (role_current != ROLE_HOST)
		return;
	/* In a child the count of fresh bytes starts again, so @growth may be below @seen. */
	if (unlikely(growth - seen >= LOOK_MIN + relaxed_load(&supply_trend.live) / LOOK_SHARE) &&
	    atomic_compare_exchange_strong(&supply_trend.growth, &seen, growth))
		shrink_for_growth(size_excess(growth, seen));
	if (!allowance_may_wait() && (relaxed_load(&allowance_is_exceeded) ||
				      relaxed_load(&supply_trend.fall) > allowance_bytes()))
		shrink_for_fall();
}

/* Drains every cache, however recently used: a busy thread loses only one refill of each class. */
static bool shrink_purge(enum purge_depth depth, bool may_fence)
{
	threads_drain_caches(may_fence);
	relaxed_store(&supply_trend.fall, 0);
	return arenas_purge(depth);
}

size_t fallow_trim(void)
{
	uint64_t before;

	fork_notice();
	before = counter_read(COUNTER_RETURNED_BYTES);
	purge_trim();
	return counter_read(COUNTER_RETURNED_BYTES) - before;
}

STARTUP_LAYER static void shrink_init(void)
{
	static const struct reclaim_client client = { .purge = shrink_purge };

	reclaim_register(REGION_SPACE_MALLOC, &client);
}

/* What the plug-in has handed out and not freed stays where it is. */
UNLOAD_MEMORY static void shrink_unload(void)
{
	if (!loader_is_unloading())
		return;
	threads_unload();
	purge_trim();
	reclaim_unload();
}
