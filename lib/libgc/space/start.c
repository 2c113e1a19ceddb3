/* SPDX-License-Identifier: MIT */
/* Starts the conservative space, and takes it through forks. */
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "base/threads/role.h"
#include "libgc/space/attach.h"
#include "libgc/space/lock.h"
#include "libgc/space/mark.h"
#include "libgc/space/sizing.h"
#include "libgc/space/stacks.h"

static bool is_held_for_fork;

/* A host with one thread has no other to wait for, and may be forking from a signal's handler. */
static void cells_prepare_fork(void)
{
	if (role_host_is_alone())
		return;
	fallow_cells_lock();
	cells_await_builders();
	is_held_for_fork = true;
}

static void cells_end_fork(void)
{
	if (!is_held_for_fork || !fallow_cells_holds_lock())
		return;
	is_held_for_fork = false;
	fallow_cells_unlock();
}

static void cells_enter_child(void)
{
	attach_enter_child();
	cells_end_fork();
}

STARTUP_LAYER static void cells_init(void)
{
	static const struct fork_hooks hooks = { .prepare = cells_prepare_fork,
						 .parent = cells_end_fork,
						 .child = cells_enter_child };

	fork_register(FORK_LIBGC, &hooks);
}

void fallow_cells_start(const struct cells_client *client)
{
	cells_assert_locked();
	if (gc_blocks_init(&cells.blocks) || !(cells.tracer = mark_create_tracer()))
		message_abort("cannot start the collector: no memory for a heap's tables");
	cells.written.blocks = &cells.blocks;
	cells.client = client;
	cells.policy = client->policy();
	cell_map.leaves = gc_leaves;
	meta_init();
	sizing_init();
	attach_init();
	stacks_init();
}
