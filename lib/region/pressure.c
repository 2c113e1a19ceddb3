/* SPDX-License-Identifier: MIT */
/* The allocating thread looks for itself: the pager may be absent, or not be asked in time. */
#include "region/pressure.h"

#include "base/cgroup.h"
#include "base/detour.h"
#include "base/geometry.h"
#include "base/seccomp.h"
#include "region/frontier.h"
#include "region/pool.h"
#include "region/reclaim.h"

#define FOOTPRINT_MIN (8 * MIB)
#define LOOK_EVERY (2 * MIB)

static struct {
	_Atomic size_t unseen;
	_Atomic bool sought;
	_Atomic bool limited; /* its release publishes @cgroup */
	struct cgroup cgroup;
} pressure;

/* Reading the cgroup's files takes more stack than a caller of malloc may have. */
static void pressure_find_cgroup(void *cgroup)
{
	cgroup_find(cgroup);
}

struct room_query {
	size_t size;
	bool has_room;
};

static void pressure_ask_for_room(void *argument)
{
	struct room_query *query = argument;

	query->has_room = cgroup_has_room(&pressure.cgroup, query->size);
}

static bool pressure_has_room(size_t size)
{
	struct room_query query = { .size = size };

	return !detour_run(pressure_ask_for_room, &query) && query.has_room;
}

static bool pressure_is_limited(void)
{
	if (!relaxed_load(&pressure.sought) && !atomic_exchange(&pressure.sought, true) &&
	    !seccomp_has_tightened()) {
		detour_run(pressure_find_cgroup, &pressure.cgroup);
		atomic_store_explicit(&pressure.limited, pressure.cgroup.files != NULL,
				      memory_order_release);
	}
	return atomic_load_explicit(&pressure.limited, memory_order_acquire);
}

void pressure_note_fresh(size_t size)
{
	if (relaxed_load(&pool.footprint) < FOOTPRINT_MIN || !pressure_is_limited() ||
	    atomic_fetch_add(&pressure.unseen, size) + size < LOOK_EVERY)
		return;
	relaxed_store(&pressure.unseen, 0);
	if (seccomp_has_tightened() || pressure_has_room(size + LOOK_EVERY + 2 * geometry_unit()))
		return;
	lock_acquire(&pool.lock);
	frontier_release(NULL);
	lock_release(&pool.lock);
	reclaim_dirty(relaxed_load(&pool.footprint), RECLAIM_ANY_PAGES);
}
