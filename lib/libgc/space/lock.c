/* SPDX-License-Identifier: MIT */
/* The lock is the world's, made recursive. */
#include "libgc/space/lock.h"

#include "base/kernel/sys.h"
#include "base/threads/fork.h"
#include "libgc/space/mutator.h"

#define BUILDERS_AWAITED (1U << 31)

static void *_Atomic owner; /* its thread pointer */
static size_t depth;
static _Atomic unsigned int builders;

bool fallow_cells_holds_lock(void)
{
	return relaxed_load(&owner) == __builtin_thread_pointer();
}

void fallow_cells_lock(void)
{
	fork_notice();
	if (!fallow_cells_holds_lock()) {
		mutator_poll();
		lock_acquire(&cells.world.lock);
		relaxed_store(&owner, __builtin_thread_pointer());
	}
	depth++;
}

void fallow_cells_unlock(void)
{
	ASSERT(depth && fallow_cells_holds_lock());
	if (--depth)
		return;
	relaxed_store(&owner, NULL);
	lock_release(&cells.world.lock);
}

void cells_begin_building(void)
{
	cells_assert_locked();
	critical_section_begin();
	relaxed_add(&builders, 1);
}

void cells_end_building(void)
{
	/* Pairs with the loads in cells_await_builders(), after which the list is read. */
	if (--builders == BUILDERS_AWAITED)
		sys_futex_wake(&builders);
	critical_section_end();
}

void cells_await_builders(void)
{
	cells_assert_locked();
	builders |= BUILDERS_AWAITED;
	for (unsigned int now; (now = builders) != BUILDERS_AWAITED;)
		sys_futex_wait(&builders, now, NEVER);
	builders = 0;
}
