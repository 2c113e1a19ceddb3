// SPDX-License-Identifier: MIT
/*
 * In a child, a lazy range's missing pages would read as zeros. So no child inherits one except
 * through the fork handlers here, which give it a thread of its own before fork() returns.
 */
#include "uffd/lazy_set.h"

#include <string.h>

#include "base/kernel/geometry.h"
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "service/lifetime.h"

/* For the entries of OWNER_LAZY in the table of owners, which are the ranges that have a thread. */
static struct lock lazy_set_lock = LOCK_INITIALIZER(RANK_SNAPSHOTS);

static struct lazy_range *lazy_set_range(const struct owned_range *entry)
{
	return container_of((struct fault_service *)entry->faults, struct lazy_range, faults);
}

/* For a range that has no thread any more. */
static void lazy_set_let_inherit(struct span span)
{
	const int result = (int)sys_call(SYS_madvise, span.start, span.size, MADV_DOFORK);

	if (result)
		message_warn("a forked child will not have the snapshot at %p: %s",
			     (void *)span.start, message_error(result));
}

static void lazy_set_unlink(struct lazy_range *range, const char *why)
{
	ASSERT(range->entry->faults == &range->faults && !range->finished_because);
	owners_remove(range->entry);
	range->finished_because = why;
	if (service_is_running())
		service_request();
}

/* Has all the rest supplied, after which the range is ordinary memory. */
static void lazy_set_finish(struct lazy_range *range, const char *why)
{
	geometry_touch(range->span);
	faults_destroy(&range->faults);
	lazy_set_let_inherit(range->span);
	lazy_set_unlink(range, why);
}

static enum service_need lazy_set_need(void)
{
	return owners_next(OWNER_LAZY, NULL) ? SERVICE_VITAL : SERVICE_IDLE;
}

static void lazy_set_stop(void)
{
	lock_acquire(&lazy_set_lock);
	owners_for_each(entry, OWNER_LAZY)
		lazy_set_finish(lazy_set_range(entry), "Fallow's threads had to leave the process");
	lock_release(&lazy_set_lock);
}

static const char *lazy_set_start(struct lazy_range *range)
{
	lock_assert_held(&lazy_set_lock);
	if (sys_advise(range->span, MADV_DONTFORK))
		return "it could not be kept from raw forks";
	range->generation = fork_generation();
	if (!lazy_start(range) &&
	    (range->entry = owners_add(OWNER_LAZY, range->span, &range->faults)))
		return NULL;
	faults_destroy(&range->faults);
	return "a userfaultfd or a thread was refused";
}

const char *lazy_set_add(struct lazy_range *range)
{
	const char *refusal;

	if (!uffd_is_allowed())
		return "FALLOW_PAGER or a seccomp filter rules out userfaultfd";
	refusal = service_enter(SERVICE_WAIT);
	if (refusal)
		return refusal;
	lock_acquire(&lazy_set_lock);
	refusal = lazy_set_start(range);
	if (refusal)
		lazy_set_let_inherit(range->span);
	lock_release(&lazy_set_lock);
	service_leave();
	return refusal;
}

bool lazy_set_remove(struct lazy_range *range)
{
	bool is_mapped;

	fork_notice();
	lock_acquire(&lazy_set_lock);
	is_mapped = range->finished_because || range->generation == fork_generation();
	if (is_mapped && !range->finished_because) {
		faults_destroy(&range->faults);
		lazy_set_unlink(range, NULL);
	}
	lock_release(&lazy_set_lock);
	return is_mapped;
}

static void lazy_set_before_fork(void)
{
	fork_take_lock(&lazy_set_lock);
	owners_for_each(entry, OWNER_LAZY) {
		struct lazy_range *range = lazy_set_range(entry);

		if (!descriptor_is_intact(&range->file))
			lazy_set_finish(range, "the host closed its file and then forked");
		else if (!uffd_is_allowed())
			lazy_set_finish(range, "a seccomp filter arrived before a fork");
		else if (sys_advise(range->span, MADV_DOFORK))
			lazy_set_finish(range, "a child could not have had it half loaded");
	}
}

static void lazy_set_in_parent(void)
{
	owners_for_each(entry, OWNER_LAZY) {
		if (sys_advise(owners_span(entry), MADV_DONTFORK))
			lazy_set_finish(lazy_set_range(entry),
					"it could not be kept from raw forks");
	}
	lock_release_after_fork(&lazy_set_lock);
}

/* A page that an earlier fork handler, or a signal handler, has touched holds zeros for good. */
static bool lazy_set_was_touched(const struct lazy_range *range)
{
	const size_t chunk = range->reader->chunk, pages = chunk / geometry_page();
	unsigned char present[1024];

	for (size_t at = 0; at < range->span.size; at += sizeof(present) * geometry_page()) {
		const size_t size =
			size_min(sizeof(present) * geometry_page(), range->span.size - at);

		if (sys_call(SYS_mincore, range->span.start + at, size, present))
			return false;
		for (size_t i = 0; i < size / chunk; i++) {
			if (!relaxed_load(&range->supplied[at / chunk + i]) &&
			    memchr(present + i * pages, 1, pages))
				return true;
		}
	}
	return false;
}

static void lazy_set_restart(struct lazy_range *range)
{
	int result = service_enter(SERVICE_TRY) ? -EAGAIN : 0;

	range->generation = fork_generation();
	if (!result) {
		if (!(result = sys_advise(range->span, MADV_DONTFORK)))
			result = lazy_start(range);
		service_leave();
	}
	if (lazy_set_was_touched(range))
		message_abort(
			"the snapshot at %p was touched inside fork(), before this child could load it",
			(void *)range->span.start);
	if (!result)
		return;
	lazy_set_let_inherit(range->span);
	/* The first write would bring a whole huge page of zeros. */
	sys_call(SYS_madvise, range->span.start, range->span.size, MADV_NOHUGEPAGE);
	lazy_supply_here(range);
	lazy_set_unlink(range, "this child could not start a thread for it");
}

/* The child of a raw fork has none of the ranges. */
static void lazy_set_recover(enum fork_kind kind)
{
	if (kind == FORK_BY_LIBC)
		return;
	lock_break(&lazy_set_lock);
	owners_for_each(entry, OWNER_LAZY)
		owners_remove(entry);
}

static void lazy_set_in_child(void)
{
	owners_for_each(entry, OWNER_LAZY)
		lazy_set_restart(lazy_set_range(entry));
	lock_release_after_fork(&lazy_set_lock);
}

STARTUP_LAYER static void lazy_set_init(void)
{
	static const struct fork_hooks hooks = { .prepare = lazy_set_before_fork,
						 .parent = lazy_set_in_parent,
						 .recover = lazy_set_recover,
						 .child = lazy_set_in_child };
	static const struct service_client client = { .need = lazy_set_need,
						      .stop = lazy_set_stop };

	fork_register(FORK_SNAPSHOTS, &hooks);
	service_register(SERVICE_SNAPSHOTS, &client);
}
