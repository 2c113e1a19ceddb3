/* SPDX-License-Identifier: MIT */
/*
 * A dual space's pages would be shared with a child, so the parent copies them before the fork and
 * the child moves the copy into place. A fork that runs no handlers gets nothing there.
 */
#include "code/registry.h"

#include <sched.h>

#include "base/error.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "code/pages.h"
#include "code/perf.h"
#include "code/toggle.h"

static struct {
	struct lock lock;
	_Atomic unsigned int searches;
} registry;

struct fallow_code_space *_Atomic registry_first;

#define registry_for_each(space) \
	for (struct fallow_code_space *space = registry_first; space; (space) = (space)->next)

static void registry_lose(struct fallow_code_space *space, const char *why)
{
	if (!space->loss)
		space->loss = why;
}

/* The child of a raw fork has one thread, since the C library could not safely start another. */
static void registry_recover(enum fork_kind kind)
{
	if (kind != FORK_RAW)
		return;
	registry.searches = 0;
	lock_break(&registry.lock);
	perf_stop();
	registry_for_each(space) {
		if (lock_break(&space->lock))
			registry_lose(space, "another thread was using it during a raw fork");
		if (space->area.mode == FALLOW_CODE_DUAL) {
			registry_lose(space, "a raw fork does not copy dual-mapped code");
			space->area.span.size = 0;
		}
		toggle_forget_copier(space);
	}
}

int registry_lock(struct fallow_error *error)
{
	int result;

	fork_notice();
	lock_acquire(&registry.lock);
	result = fork_arm();
	if (!result)
		return 0;
	lock_release(&registry.lock);
	return error_set(error, result, "cannot prepare for forks: %s", message_error(result));
}

void registry_unlock(void)
{
	lock_release(&registry.lock);
}

void registry_add(struct fallow_code_space *space)
{
	space->next = registry_first;
	registry_first = space;
}

void registry_remove(struct fallow_code_space *space)
{
	struct fallow_code_space *_Atomic *link = &registry_first;

	fork_notice();
	lock_acquire(&registry.lock);
	while (*link != space)
		link = &(*link)->next;
	*link = space->next;
	lock_release(&registry.lock);
	/* Both sides are sequentially consistent: a search that is not counted yet misses the space. */
	while (registry.searches)
		sched_yield();
}

struct fallow_code *fallow_code_find(const void *address)
{
	struct block *block = NULL;

	registry.searches++;
	registry_for_each(space) {
		if (!block)
			block = blocks_find(&space->blocks, address);
	}
	registry.searches--;
	return block ? &block->public : NULL;
}

static bool registry_needs_copy(const struct fallow_code_space *space)
{
	return space->area.mode == FALLOW_CODE_DUAL && !space->loss;
}

/* The child inherits the shared pages for a moment, so that nothing else is mapped in their place. */
static void registry_copy(struct fallow_code_space *space)
{
	space->copy.span.size = 0;
	if (!area_map_dual(&space->copy, (struct span){ NULL, space->area.span.size }))
		pages_copy(space, &space->copy);
	if (area_set_inherited(&space->area, true) && space->copy.span.size) {
		area_destroy(&space->copy);
		space->copy.span.size = 0;
	}
}

static void registry_before_fork(void)
{
	fork_take_lock(&registry.lock);
	registry_for_each(space) {
		fork_take_lock(&space->lock);
		if (registry_needs_copy(space))
			registry_copy(space);
	}
}

static void registry_unlock_all(void)
{
	registry_for_each(space)
		lock_release_after_fork(&space->lock);
	lock_release_after_fork(&registry.lock);
}

static void registry_in_parent(void)
{
	registry_for_each(space) {
		if (!registry_needs_copy(space))
			continue;
		area_set_inherited(&space->area, false);
		if (space->copy.span.size)
			area_destroy(&space->copy);
	}
	registry_unlock_all();
}

static void registry_take_copy(struct fallow_code_space *space)
{
	const struct area *copy = &space->copy;
	struct span views[] = { space->area.span, area_writable(&space->area, space->area.span) };

	if (copy->span.size && !sys_move(copy->span, views[0].start) &&
	    !sys_move(area_writable(copy, copy->span), views[1].start) &&
	    !area_set_inherited(&space->area, false))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(views); i++)
		sys_call(SYS_mmap, views[i].start, views[i].size, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	registry_lose(space, "there was no memory to copy it at a fork");
	message_warn("this child cannot run the code at %p: %s", (void *)views[0].start,
		     space->loss);
}

static void registry_in_child(void)
{
	registry.searches = 0;
	perf_stop();
	if (registry_first)
		perf_start();
	registry_for_each(space) {
		if (registry_needs_copy(space))
			registry_take_copy(space);
		toggle_forget_copier(space);
		if (space->loss)
			continue;
		/* Otherwise perf would go on reading the parent's file for these addresses. */
		if (settings.perf == SETTINGS_PERF_MAP)
			area_announce(&space->area);
		perf_announce_all(&space->blocks);
	}
	registry_unlock_all();
}

STARTUP_LAYER static void registry_init(void)
{
	static const struct fork_hooks hooks = { .prepare = registry_before_fork,
						 .parent = registry_in_parent,
						 .recover = registry_recover,
						 .child = registry_in_child };

	fork_register(FORK_CODE, &hooks);
}
