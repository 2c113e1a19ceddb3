/* SPDX-License-Identifier: MIT */
/* Reads the cgroup on the allocating thread, since the pager may be absent or too late. */
#include "region/pressure.h"

#include "base/kernel/cgroup.h"
#include "base/kernel/seccomp.h"
#include "base/threads/scratch-stack.h"
#include "region/prefault.h"
#include "region/reclaim.h"

#define FOOTPRINT_MIN (8 * MIB)
#define LOOK_EVERY (2 * MIB)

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

static bool pressure_has_room(size_t size)
{
	lock_assert_held(&pressure_lock);
	if (seccomp_has_tightened())
		return true;
	/* Finding the cgroup takes more stack than a caller of malloc may have. */
	if (!pressure.sought && !scratch_stack_run(pressure_find_cgroup, &pressure.cgroup)) {
		pressure.sought = true;
		relaxed_store(&pressure.is_unlimited, !pressure.cgroup.files);
	}
	return cgroup_has_room(&pressure.cgroup, size + LOOK_EVERY + 2 * geometry_unit());
}

void pressure_note_fresh(size_t size)
{
	bool has_room;

	if (relaxed_load(&pool.footprint) < FOOTPRINT_MIN || relaxed_load(&pressure.is_unlimited) ||
	    atomic_fetch_add(&pressure.unseen, size) + size < LOOK_EVERY)
		return;
	relaxed_store(&pressure.unseen, 0);
	lock_acquire(&pressure_lock);
	has_room = pressure_has_room(size);
	lock_release(&pressure_lock);
	if (has_room)
		return;
	lock_acquire(&pool.lock);
	prefault_release(NULL);
	lock_release(&pool.lock);
	reclaim_dirty(relaxed_load(&pool.footprint), RECLAIM_ANY_PAGES);
}
