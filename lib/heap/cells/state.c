/* SPDX-License-Identifier: MIT */
/* Starts the heap of cells, and takes it through forks. */
#include "heap/cells/state.h"

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/threads/fork.h"
#include "base/threads/role.h"
#include "heap/cells/mutator.h"
#include "heap/cells/pace.h"
#include "heap/cells/plot.h"
#include "heap/cells/stacks.h"
#include "heap/cells/suspend.h"

#define BUILDERS_AWAITED (1U << 31)

struct cells cells;
struct cell_map cell_map;

static struct {
	struct lock lock;
	void *_Atomic owner; /* its thread pointer */
	size_t depth;
	bool is_held_for_fork;
	_Atomic unsigned int builders;
} gate;

bool fallow_cells_holds_lock(void)
{
	return relaxed_load(&gate.owner) == __builtin_thread_pointer();
}

void fallow_cells_lock(void)
{
	fork_notice();
	if (!fallow_cells_holds_lock()) {
		suspend_poll();
		lock_acquire(&gate.lock);
		relaxed_store(&gate.owner, __builtin_thread_pointer());
	}
	gate.depth++;
}

void fallow_cells_unlock(void)
{
	if (--gate.depth)
		return;
	relaxed_store(&gate.owner, NULL);
	lock_release(&gate.lock);
}

void cells_begin_building(void)
{
	lock_section_begin();
	relaxed_add(&gate.builders, 1);
}

void cells_end_building(void)
{
	/* Pairs with the loads in cells_await_builders(), after which the list is read. */
	if (--gate.builders == BUILDERS_AWAITED)
		sys_futex_wake(&gate.builders);
	lock_section_end();
}

void cells_await_builders(void)
{
	gate.builders |= BUILDERS_AWAITED;
	for (unsigned int now; (now = gate.builders) != BUILDERS_AWAITED;)
		sys_futex_wait(&gate.builders, now, NEVER);
	gate.builders = 0;
}

/* A host with one thread has no other to wait for, and may be forking from a signal's handler. */
static void cells_prepare_fork(void)
{
	if (role_host_is_alone())
		return;
	fallow_cells_lock();
	cells_await_builders();
	gate.is_held_for_fork = true;
}

static void cells_end_fork(void)
{
	if (!gate.is_held_for_fork || !fallow_cells_holds_lock())
		return;
	gate.is_held_for_fork = false;
	fallow_cells_unlock();
}

static void cells_enter_child(void)
{
	mutators_enter_child();
	cells_end_fork();
}

STARTUP_LAYER static void cells_init(void)
{
	static const struct fork_hooks hooks = { .prepare = cells_prepare_fork,
						 .parent = cells_end_fork,
						 .child = cells_enter_child };

	fork_register(FORK_CELLS, &hooks);
}

void fallow_cells_start(const struct cells_client *client)
{
	struct fallow_error error;

	cells.client = client;
	cells.heap = fallow_heap_create(NULL, &error);
	if (!cells.heap)
		message_abort("cannot start the collector: %s", error.message);
	cells.heap->reuses_dead_pages = true;
	cells.policy = client->policy();
	cell_map.atlas = atlas;
	plots_init();
	pace_init();
	mutators_init();
	stacks_init();
}

int fallow_cells_add_kind(const struct cell_kind *kind)
{
	if (cells.kind_count == CELL_KINDS_MAX)
		return -1;
	cells.kinds[cells.kind_count] = *kind;
	return (int)cells.kind_count++;
}

struct cell_facts fallow_cells_find(const void *address)
{
	struct cell cell;
	const enum cell_state state = cell_examine(address, &cell);

	if (state < CELL_WHITE)
		return (struct cell_facts){ .is_in_heap = state == CELL_FREE };
	return (struct cell_facts){ cell.span, cell.leaf.kind, true, state == CELL_MARKED };
}
