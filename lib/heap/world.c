/* SPDX-License-Identifier: MIT */
/*
 * Stops threads by polls. A stopper raises a flag and then reads each runner's state; a runner sets
 * its state and then reads the flag. Both are sequentially consistent, so one sees the other.
 */
#include "heap/world.h"

#include <limits.h>
#include <linux/futex.h>

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"

/* Most stops are over, or complete, sooner than a sleep would be. */
#define SPINS 2000

static void world_await_change(_Atomic unsigned int *word, unsigned int value)
{
	for (unsigned int spins = 0; *word == value; spins++) {
		if (spins < SPINS)
			lock_pause();
		else
			sys_futex_wait(word, value, NEVER);
	}
}

void runner_hold_still(struct runner *runner)
{
	runner->state = RUNNER_STILL;
	if (runner->world->stopping)
		sys_futex_wake(&runner->state);
}

void runner_go(struct runner *runner)
{
	for (;;) {
		runner->state = RUNNER_RUNNING;
		if (!runner->world->stopping)
			return;
		runner_hold_still(runner);
		world_await_change(&runner->world->stopping, true);
	}
}

void world_enter(struct world *world, struct runner *runner)
{
	if (runner)
		runner_hold_still(runner);
	lock_acquire(&world->lock);
}

void world_stop(struct world *world)
{
	struct list *link;

	world->stopping = true;
	heap_for_each_user(heap, world->shared)
		heap->requests |= REQUEST_STOP;
	list_for_each(link, &world->runners)
		world_await_change(&container_of(link, struct runner, link)->state, RUNNER_RUNNING);
}

void world_leave(struct world *world, struct runner *runner)
{
	if (runner)
		runner->state = RUNNER_RUNNING;
	if (relaxed_load(&world->stopping)) {
		heap_for_each_user(heap, world->shared)
			heap->requests &= ~(unsigned int)REQUEST_STOP;
		world->stopping = false;
		sys_call(SYS_futex, &world->stopping, FUTEX_WAKE_PRIVATE, INT_MAX);
	}
	lock_release(&world->lock);
}
