/* SPDX-License-Identifier: MIT */
/*
 * The life of a code space: creation, the search by address, fork and destruction.
 *
 * A doubled space's pages would be shared with a child, so the parent copies them before the fork and
 * the child moves the copy into place. After a fork that runs no handlers the child lacks them.
 */
#include "code/registry.h"

#include <sched.h>
#include <stdlib.h>

#include "base/kernel/dispose.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/settings.h"
#include "base/sized.h"
#include "code/machine.h"
#include "code/pages.h"
#include "code/perf.h"
#include "code/scope.h"
#include "code/toggle.h"
#include "numa/policy.h"
#include "uffd/mode.h"

#define RANGE_MIN MIB

static struct {
	struct lock lock;	       /* guards the list, the protection key and perf's file */
	_Atomic unsigned int searches; /* under way; they take no lock, as signal handlers search */
} registry = { .lock = LOCK_INITIALIZER(RANK_CODE_REGISTRY) };

#define registry_for_each(space) \
	for (struct fallow_code_space *space = space_first; space; (space) = (space)->next)

static int registry_check_options(struct fallow_code_options *options, struct fallow_error *error)
{
	if ((unsigned int)options->mode > FALLOW_CODE_DUAL)
		return error_set(error, -EINVAL, "%d is not a code mode", (int)options->mode);
	if (!options->range)
		options->range = MACHINE_DEFAULT_RANGE;
	if (options->range < RANGE_MIN || options->range > MACHINE_BRANCH_REACH)
		return error_set(
			error, -EINVAL,
			"a code space's range must be from 1 MiB to a branch's reach, %zu MiB, not %zu bytes",
			MACHINE_BRANCH_REACH / MIB, options->range);
	if (options->limit && options->limit < geometry_page())
		return error_set(error, -EINVAL,
				 "a code space's limit must be at least a page, not %zu bytes",
				 options->limit);
	options->range = align_up(options->range, geometry_page());
	return 0;
}

static struct span registry_mapping_of(struct fallow_code_space *space)
{
	return (struct span){ (char *)space, align_up(sizeof(*space), geometry_page()) };
}

/* malloc's pages may go cold, and fallowctl could not read a space's figures there. */
static struct fallow_code_space *registry_map_space(void)
{
	struct span mapping = registry_mapping_of(NULL);

	return sys_map(&mapping, SYS_PLACE_ANYWHERE) ? NULL : (void *)mapping.start;
}

static void registry_free_space(struct fallow_code_space *space)
{
	space_lock(space);
	scopes_destroy(space);
	space_unlock(space);
	toggle_forget_copier(space);
	blobs_destroy(&space->blobs);
	/* After a raw fork the addresses may hold something else. */
	if (space->area.span.size)
		area_destroy(&space->area);
	free(space->pages);
	dispose(registry_mapping_of(space));
}

static int registry_init_space(struct fallow_code_space *space,
			       const struct fallow_code_options *options,
			       struct fallow_error *error)
{
	const int result = area_create(&space->area, options, error);

	lock_assert_held(&registry.lock);
	lock_init(&space->lock, RANK_CODE_SPACE);
	list_init(&space->open_scopes);
	list_init(&space->spare_scopes);
	if (result) {
		space->area.span.size = 0;
		return result;
	}
	space->pages = calloc(options->range / geometry_page(), 1);
	if (!space->pages || blobs_init(&space->blobs, space->area.span) ||
	    !blobs_stock(&space->blobs, space))
		return error_set(error, -ENOMEM, "no memory for a code space's tables");
	holes_init(&space->holes, &space->blobs);
	space->stats = (struct fallow_code_stats){
		.size = sizeof(space->stats),
		.mode = space->area.mode,
		.start = space->area.span.start,
		.range_bytes = options->range,
		.limit_bytes = options->limit ? options->limit : SIZE_MAX,
	};
	return 0;
}

struct fallow_code_space *fallow_code_space_create(const struct fallow_code_options *given,
						   struct fallow_error *error)
{
	struct fallow_code_options options = { .size = sizeof(options) };
	struct fallow_code_space *space = NULL;
	int result;

	if ((given && sized_copy_in(&options.size, &given->size, "fallow_code_options", error)) ||
	    registry_check_options(&options, error))
		return NULL;
	fork_notice();
	fallow_announce();
	fallow_numa_start();
	result = sys_synchronise_cores();
	if (result) {
		area_report_failure(error, result, "synchronise cores with membarrier");
		return NULL;
	}
	lock_acquire(&registry.lock);
	result = fork_arm();
	if (result)
		error_set(error, result, "cannot prepare for forks: %s", message_error(result));
	else if (!(space = registry_map_space()))
		result = error_set(error, -ENOMEM, "no memory for a code space's tables");
	else
		result = registry_init_space(space, &options, error);
	if (space && !result) {
		perf_start();
		space->next = space_first;
		space_first = space;
	}
	lock_release(&registry.lock);
	if (result && space)
		registry_free_space(space);
	return result ? NULL : space;
}

void registry_destroy_space(struct fallow_code_space *space)
{
	struct fallow_code_space *_Atomic *link = &space_first;

	fork_notice();
	lock_acquire(&registry.lock);
	while (*link != space)
		link = &(*link)->next;
	*link = space->next;
	lock_release(&registry.lock);
	/* Both sides are sequentially consistent: a search that is not counted yet misses the space. */
	while (registry.searches)
		sched_yield();
	registry_free_space(space);
}

void fallow_code_space_destroy(struct fallow_code_space *space)
{
	if (!space)
		return;
	if (space->heap)
		message_abort("fallow_code_space_destroy: only its heap may destroy this space");
	registry_destroy_space(space);
}

struct fallow_code *fallow_code_find(const void *address)
{
	struct blob *blob = NULL;

	registry.searches++;
	registry_for_each(space) {
		if (!blob)
			blob = blobs_find(&space->blobs, address);
	}
	registry.searches--;
	return blob ? &blob->public : NULL;
}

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
		if (area_is_doubled(&space->area)) {
			registry_lose(space, "a raw fork does not copy code that is mapped twice");
			space->area.span.size = 0;
		}
		toggle_forget_copier(space);
	}
}

static bool registry_needs_copy(const struct fallow_code_space *space)
{
	return area_is_doubled(&space->area) && !space->loss;
}

/* The child briefly inherits the shared pages, so that nothing else is mapped in their place. */
static void registry_copy(struct fallow_code_space *space)
{
	space->copy = (struct area){ .mode = space->area.mode, .key = space->area.key };
	if (!area_map_twice(&space->copy, (struct span){ NULL, space->area.span.size }))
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

static void registry_announce_blobs(const struct blobs *blobs)
{
	for (const struct blob *blob = blobs_at(blobs, blobs->covered.start); blob;
	     blob = blobs_at(blobs, span_end(blob_span(blob)))) {
		if (blob_is_published(blob))
			perf_announce(&blob->public);
	}
}

static void registry_in_child(void)
{
	registry.searches = 0;
	perf_stop();
	if (space_first)
		perf_start();
	registry_for_each(space) {
		if (registry_needs_copy(space))
			registry_take_copy(space);
		toggle_forget_copier(space);
		if (space->loss || settings.perf == SETTINGS_PERF_OFF)
			continue;
		/* Otherwise perf would go on reading the parent's file for these addresses. */
		if (settings.perf == SETTINGS_PERF_MAP)
			area_announce(&space->area);
		registry_announce_blobs(&space->blobs);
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
