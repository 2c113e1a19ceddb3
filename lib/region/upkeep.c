/* SPDX-License-Identifier: MIT */
/* When idle memory goes back to the kernel, and when the heap has come to need a pager. */
#include "region/upkeep.h"

#include <sys/single_threaded.h>

#include "base/clock.h"
#include "base/geometry.h"
#include "base/helper.h"
#include "base/seccomp.h"
#include "base/settings.h"
#include "base/startup.h"
#include "region/frontier.h"
#include "region/leftovers.h"
#include "region/reclaim.h"
#include "region/unit.h"
#include "uffd/pager.h"

/* A child must also do some work of its own, so that one about to exec starts no thread. */
#define PAGER_FOOTPRINT_MIN (8 * MIB)
#define PAGER_ACTIVITY_MIN (4 * MIB)

/* A heap smaller than this is not worth reading the clock for. */
#define FOOTPRINT_MIN MIB

#define PERIOD_MIN MILLISECOND

/* Memory goes from a thread's cache to its slab, to the pool and to the kernel in this many. */
#define ROUNDS_TO_SETTLE 3

/* Scraps below this share of the heap are not worth the huge pages that they would break. */
#define SCRAPS_SHARE 32

static struct {
	_Atomic uint64_t due;
	_Atomic size_t activity;
	const struct upkeep_client *clients[REGION_SPACE_COUNT];
} upkeep = { .due = NEVER };

void upkeep_register(enum region_space space, const struct upkeep_client *client)
{
	upkeep.clients[space] = client;
}

static uint64_t upkeep_period(void)
{
	return settings.return_after < PERIOD_MIN ? PERIOD_MIN : settings.return_after;
}

/*
 * A round resets the time before it takes any lock, and callers free under such a lock before they
 * come here. So either the round sees what they freed, or they see that they must ask for another.
 */
void upkeep_request(void)
{
	uint64_t none = NEVER;

	if (relaxed_load(&upkeep.due) == NEVER && settings.return_after != NEVER &&
	    relaxed_load(&pool.footprint) >= FOOTPRINT_MIN &&
	    atomic_compare_exchange_strong(&upkeep.due, &none, clock_now() + upkeep_period()))
		pager_wake();
}

void upkeep_note_activity(size_t size)
{
	if (relaxed_load(&upkeep.activity) < PAGER_ACTIVITY_MIN)
		relaxed_add(&upkeep.activity, size);
}

/* Returns whether there is more that a later round could give back. */
static bool upkeep_pool(enum upkeep_depth depth)
{
	size_t shortest = RECLAIM_ANY_PAGES;
	size_t dirty, idle;
	bool growing = false;

	lock_acquire(&pool.lock);
	idle = pool.dirty_low + frontier_release(depth == UPKEEP_IDLE ? &growing : NULL);
	dirty = extent_bytes(EXTENT_DIRTY);
	if (depth != UPKEEP_IDLE)
		idle = dirty;
	else if (idle < pool.used / SCRAPS_SHARE)
		shortest = geometry_unit();
	pool.dirty_low = dirty;
	pool.recent_peak = pool.used;
	lock_release(&pool.lock);

	if (depth == UPKEEP_IDLE)
		reclaim_spare(idle, shortest);
	else
		reclaim_dirty(idle, shortest);

	lock_acquire(&pool.lock);
	leftovers_purge();
	unit_merge_mappings();
	lock_release(&pool.lock);
	return growing || dirty > idle;
}

static void upkeep_round(enum upkeep_depth depth, bool may_fence)
{
	bool again = false;

	for (int space = 0; space < REGION_SPACE_COUNT; space++) {
		if (upkeep.clients[space])
			again |= upkeep.clients[space]->run(depth, may_fence);
	}
	if (upkeep_pool(depth) || again)
		upkeep_request();
}

/*
 * A host's thread may be under a filter that allows only what the C library's malloc calls, so it
 * leaves other threads' caches alone.
 */
static void upkeep_stand_in(void)
{
	uint64_t due = relaxed_load(&upkeep.due);
	uint64_t now = due == NEVER ? 0 : clock_roughly_now();

	if (now < due || !atomic_compare_exchange_strong(&upkeep.due, &due, NEVER))
		return;
	/* Rounds that were missed would have found the heap just as it is. */
	for (uint64_t rounds = size_min((now - due) / upkeep_period() + 1, ROUNDS_TO_SETTLE);
	     rounds--;)
		upkeep_round(UPKEEP_IDLE, false);
}

static bool upkeep_needs_pager(void)
{
	return relaxed_load(&pool.footprint) >= PAGER_FOOTPRINT_MIN &&
	       relaxed_load(&upkeep.activity) >= PAGER_ACTIVITY_MIN && pager_is_unstarted();
}

void upkeep_poll(struct caller caller, bool may_start_thread)
{
	if (likely(pager_is_running()) || helper_current())
		return;
	if (may_start_thread && upkeep_needs_pager() && !loader_is_caller(caller))
		pager_start();
	if (!pager_is_running())
		upkeep_stand_in();
}

static bool upkeep_host_may_fence(void)
{
	return !__libc_single_threaded && !seccomp_has_tightened();
}

void upkeep_trim(void)
{
	upkeep_round(UPKEEP_EVERYTHING, upkeep_host_may_fence());
}

void upkeep_make_room(void)
{
	upkeep_round(UPKEEP_REGIONS, upkeep_host_may_fence());
	reclaim_address_space();
}

void upkeep_enter_child(void)
{
	relaxed_store(&upkeep.activity, 0);
	/* A child that lives on has its parent's free memory to give back, and starts the wait anew. */
	relaxed_store(&upkeep.due, NEVER);
	upkeep_request();
}

static uint64_t upkeep_chore_due(void)
{
	return relaxed_load(&upkeep.due);
}

static void upkeep_chore_run(void)
{
	atomic_store(&upkeep.due, NEVER);
	upkeep_round(UPKEEP_IDLE, true);
}

static void upkeep_chore_make_room(void)
{
	upkeep_round(UPKEEP_REGIONS, true);
}

STARTUP_LAYER static void upkeep_init(void)
{
	static const struct pager_chore chore = { upkeep_chore_due, upkeep_chore_run,
						  upkeep_chore_make_room };

	pager_set_chore(&chore);
}
