/* SPDX-License-Identifier: MIT */
/* Reads the cgroup on the allocating thread, since the pager may be absent or too late. */
#include "region/pressure.h"

#include "base/kernel/cgroup.h"
#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/threads/role.h"
#include "base/threads/scratch-stack.h"
#include "region/adoption.h"
#include "region/prefault.h"
#include "region/reclaim.h"

#define FOOTPRINT_MIN (8 * MIB)
#define LOOK_EVERY (2 * MIB)

#define NAP (500 * MICROSECOND)
#define NAPS_MAX 4000

struct lock pressure_lock = LOCK_INITIALIZER(RANK_PRESSURE);

static struct {
	_Atomic size_t unseen; /* fresh bytes since the cgroup was last read */
	bool sought;	       /* this and @cgroup are under the lock */
	_Atomic bool is_unlimited;
	struct cgroup cgroup;
} pressure;

static void pressure_find_cgroup(void *cgroup)
{
	cgroup_find(cgroup);
}

static bool pressure_look(size_t size)
{
	lock_assert_held(&pressure_lock);
	if (seccomp_has_tightened())
		return true;
	/* Finding the cgroup takes more stack than a caller of malloc may have. */
	if (!pressure.sought && !scratch_stack_run(pressure_find_cgroup, &pressure.cgroup)) {
		pressure.sought = true;
		relaxed_store(&pressure.is_unlimited, !pressure.cgroup.files);
	}
	return cgroup_has_room(&pressure.cgroup, size);
}

static bool pressure_has_room(size_t size)
{
	bool has_room;

	lock_acquire(&pressure_lock);
	has_room = pressure_look(size);
	lock_release(&pressure_lock);
	return has_room;
}

/* A program can take fresh pages faster than cold ones are compressed. */
static void pressure_await_eviction(size_t size)
{
	const uint64_t fruitless = adoption_control.fruitless_rounds;

	if (adoption_control.state != ADOPTION_RUNNING || role_current != ROLE_HOST ||
	    critical_holds_all_locks)
		return;
	adoption_control.waiters++;
	for (size_t naps = 0; naps < NAPS_MAX && adoption_control.state == ADOPTION_RUNNING &&
			      adoption_control.fruitless_rounds == fruitless &&
			      !pressure_has_room(size_min(size, ADOPTION_ROOM_MAX));
	     naps++)
		clock_sleep(NAP);
	adoption_control.waiters--;
}

/* A long mapping is seldom used all at once. */
void pressure_note_mapping(size_t size)
{
	size = size_min(size, ADOPTION_ROOM_MAX);
	if (relaxed_load(&pressure.is_unlimited) || critical_is_entered() ||
	    atomic_fetch_add(&pressure.unseen, size) + size < LOOK_EVERY)
		return;
	relaxed_store(&pressure.unseen, 0);
	if (!pressure_has_room(ADOPTION_ROOM_MAX))
		pressure_await_eviction(ADOPTION_ROOM_MAX);
}

void pressure_note_fresh(size_t size)
{
	const size_t wanted = size + LOOK_EVERY + 2 * geometry_unit();

	if (relaxed_load(&pool.footprint) < FOOTPRINT_MIN || relaxed_load(&pressure.is_unlimited) ||
	    atomic_fetch_add(&pressure.unseen, size) + size < LOOK_EVERY)
		return;
	relaxed_store(&pressure.unseen, 0);
	if (pressure_has_room(wanted))
		return;
	lock_acquire(&pool.lock);
	prefault_release(NULL);
	lock_release(&pool.lock);
	reclaim_dirty(relaxed_load(&pool.footprint), RECLAIM_ANY_PAGES);
	pressure_await_eviction(wanted);
}
