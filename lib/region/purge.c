/* SPDX-License-Identifier: MIT */
/* Times and runs purge rounds, and decides when the heap has come to be worth a thread. */
#include "region/purge.h"

#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/loader/startup.h"
#include "base/port/port.h"
#include "base/settings.h"
#include "base/threads/role.h"
#include "region/allowance.h"
#include "region/prefault.h"
#include "region/taint.h"
#include "region/unit.h"
#include "service/lifetime.h"
#include "uffd/load.h"

/* A thread needs both. So a child that is about to exec starts none, however large its heap. */
#define SERVICE_FOOTPRINT_MIN (8 * MIB)
#define SERVICE_ACTIVITY_MIN (4 * MIB)

/* A heap smaller than this is not worth reading the clock for. */
#define FOOTPRINT_MIN MIB

#define PERIOD_MIN MILLISECOND

/* Memory takes this many rounds from a thread's cache to its slab, the pool and the kernel. */
#define ROUNDS_TO_KERNEL 3

/* Idle bytes below this share of the heap are not worth the huge pages that they would break. */
#define FRAGMENTS_SHARE 32

static struct {
	_Atomic uint64_t due; /* the time of the next round, or NEVER */
	_Atomic size_t activity;
	_Atomic bool is_large;
} purge = { .due = NEVER };

static uint64_t purge_period(void)
{
	return size_max(settings.return_after, PERIOD_MIN);
}

/* A filter may forbid reading the exact clock. */
static uint64_t purge_now(void)
{
	return seccomp_is_expected() ? clock_roughly_now() : clock_now();
}

/*
 * A round resets @due before it takes any lock, and callers free under such a lock before they call
 * this. So either the round sees what they freed, or they see that they must ask for another.
 */
void purge_request(void)
{
	uint64_t none = NEVER;

	if (relaxed_load(&purge.due) == NEVER && settings.return_after != NEVER &&
	    relaxed_load(&pool.footprint) >= FOOTPRINT_MIN &&
	    atomic_compare_exchange_strong(&purge.due, &none, purge_now() + purge_period()) &&
	    service_is_open())
		service_request();
}

void purge_note_activity(size_t size)
{
	if (relaxed_load(&purge.activity) < SERVICE_ACTIVITY_MIN)
		relaxed_add(&purge.activity, size);
}

/* Returns whether there is more that a later round could give back. */
static bool purge_pool(enum purge_depth depth)
{
	size_t shortest = RECLAIM_ANY_PAGES;
	size_t dirty, idle;
	bool growing = false;

	lock_acquire(&pool.lock);
	idle = pool.dirty_low + prefault_release(depth == PURGE_IDLE ? &growing : NULL);
	dirty = extent_bytes(EXTENT_DIRTY);
	if (depth != PURGE_IDLE)
		idle = dirty;
	else if (idle < pool.used / FRAGMENTS_SHARE)
		shortest = geometry_unit();
	allowance_decay(pool.dirty_low);
	pool.dirty_low = dirty;
	pool.recent_peak = pool.used;
	lock_release(&pool.lock);

	if (depth == PURGE_IDLE)
		reclaim_spare(idle, shortest);
	else
		reclaim_dirty(idle, shortest);

	lock_acquire(&pool.lock);
	taint_scrub_held();
	unit_merge_mappings();
	if (relaxed_load(&allowance_is_exceeded))
		allowance_review();
	lock_release(&pool.lock);
	return growing || dirty > idle;
}

static void purge_round(enum purge_depth depth, bool may_fence)
{
	const bool again = reclaim_purge_clients(depth, may_fence);

	if (purge_pool(depth) || again)
		purge_request();
}

static void purge_catch_up(uint64_t rounds)
{
	while (rounds--) {
		atomic_store(&purge.due, NEVER);
		purge_round(PURGE_IDLE, false);
	}
}

/* If a round is due, makes it the caller's to run. Returns how many rounds are owed. */
static uint64_t purge_take_turn(uint64_t now)
{
	uint64_t due = relaxed_load(&purge.due);
	/* The clock goes back on entering a time namespace. */
	const bool is_early = now < due && due - now <= purge_period() + SECOND;

	if (due == NEVER || is_early || !atomic_compare_exchange_strong(&purge.due, &due, NEVER))
		return 0;
	/* Missed rounds would have found the heap just as it is, so they can all run now. */
	return size_min(size_excess(now, due) / purge_period() + 1, ROUNDS_TO_KERNEL);
}

bool purge_heap_is_large(void)
{
	return relaxed_load(&purge.is_large) &&
	       relaxed_load(&pool.footprint) >= SERVICE_FOOTPRINT_MIN;
}

static void purge_heed_activity(void)
{
	const bool is_large = relaxed_load(&pool.footprint) >= SERVICE_FOOTPRINT_MIN;

	if (is_large && !relaxed_load(&purge.is_large))
		relaxed_store(&purge.is_large, true);
	if (service_is_open() ? relaxed_load(&service.is_paused) : is_large)
		service_open();
}

static bool purge_is_served(void)
{
	return service_is_running() && service_is_open();
}

void purge_poll(struct caller caller, bool may_anchor)
{
	if (unlikely(relaxed_load(&allowance_is_exceeded)) && role_current == ROLE_HOST)
		allowance_enforce();
	if (likely(purge_is_served()) || role_current != ROLE_HOST)
		return;
	if (relaxed_load(&purge.activity) >= SERVICE_ACTIVITY_MIN)
		purge_heed_activity();
	service_poll(caller, may_anchor);
	/*
	 * A host's thread may be under a filter that allows only what glibc's malloc calls. So it
	 * does not fence, and leaves other threads' caches alone.
	 */
	if (relaxed_load(&purge.due) != NEVER && !purge_is_served())
		purge_catch_up(purge_take_turn(clock_roughly_now()));
}

bool purge_host_may_fence(void)
{
	return !port_is_single_threaded() && !seccomp_has_tightened();
}

void purge_trim(void)
{
	purge_round(PURGE_EVERYTHING, purge_host_may_fence());
}

void purge_make_room(void)
{
	purge_round(PURGE_REGIONS, purge_host_may_fence());
	reclaim_address_space();
}

void purge_enter_child(void)
{
	relaxed_store(&purge.is_large, false);
	relaxed_store(&purge.activity, 0);
	/* A child that lives on must give back its parent's free memory. Its wait starts anew. */
	relaxed_store(&purge.due, NEVER);
	purge_request();
}

static enum service_need purge_need(void)
{
	return service_is_open() && purge.due != NEVER ? SERVICE_BUSY : SERVICE_IDLE;
}

static uint64_t purge_tend(void)
{
	ASSERT(role_current != ROLE_HOST);
	if (!service_is_open())
		return NEVER;
	if (load_take_need_for_room())
		purge_round(PURGE_REGIONS, true);
	if (purge_take_turn(clock_now()))
		purge_round(PURGE_IDLE, true);
	return purge.due;
}

/* No thread is coming and the program may be about to idle, so all rounds run now. */
static void purge_without_thread(void)
{
	relaxed_store(&purge.activity, 0);
	if (purge.due != NEVER && service_is_open())
		purge_catch_up(ROUNDS_TO_KERNEL);
}

STARTUP_LAYER static void purge_init(void)
{
	static const struct service_client client = { .need = purge_need,
						      .tend = purge_tend,
						      .settle = purge_without_thread };

	service_register(SERVICE_PURGE, &client);
}
