// SPDX-License-Identifier: MIT
/*
 * Answers faults with zeros. The thread takes no lock that a faulting thread can hold, and leaves no
 * fault unanswered. The kernel can supply zeros too, so when all else fails it closes the userfaultfd.
 */
#include "uffd/zeros.h"

#include <fcntl.h>

#include "base/files/io.h"
#include "base/kernel/geometry.h"
#include "service/service.h"

struct owned_range *zeros_attach(struct zeros *zeros, struct span units,
				 const struct target *target)
{
	struct owned_range *range;

	if (!zeros->is_serving)
		return NULL;
	lock_acquire(&zeros->ranges_lock);
	range = zeros->is_serving ? owners_add(OWNER_ZEROS, units, &zeros->faults) : NULL;
	if (range)
		range->target = target;
	if (range && uffd_register(&zeros->faults.uffd, units)) {
		owners_remove(range);
		range = NULL;
	}
	lock_release(&zeros->ranges_lock);
	return range;
}

void zeros_detach(struct zeros *zeros, struct owned_range *range)
{
	ASSERT(range->owner == OWNER_ZEROS && range->faults == &zeros->faults);
	lock_acquire(&zeros->ranges_lock);
	/* Should this fail, a fault there is a stray, and is unregistered then. */
	if (zeros->is_serving)
		uffd_unregister(&zeros->faults.uffd, owners_span(range));
	owners_remove(range);
	lock_release(&zeros->ranges_lock);
}

static int zeros_deliver(struct zeros *zeros, struct staging *staging, struct span unit,
			 const struct target *target)
{
	const int error = staging_prepare(staging, target, zeros->moves);

	return error ? error : staging_deliver(staging, &zeros->faults.uffd, unit, STAGING_ZEROS);
}

int zeros_supply_ahead(struct zeros *zeros, struct staging *staging, struct span unit,
		       const struct target *target)
{
	int error;

	lock_acquire(&zeros->ahead_lock);
	relaxed_store(&zeros->ahead, unit.start);
	error = zeros_deliver(zeros, staging, unit, target);
	relaxed_store(&zeros->ahead, NULL);
	lock_release(&zeros->ahead_lock);
	return error;
}

/* Whatever it fails to supply, the kernel will. */
static void zeros_supply(struct zeros *zeros, struct span unit, const struct target *target)
{
	if (relaxed_load(&zeros->ahead) != unit.start) {
		zeros_deliver(zeros, &zeros->staging, unit, target);
		if (zeros->staging.has_huge_page)
			staging_close(&zeros->staging);
		return;
	}
	/* The program has caught up with the fill, whose page is nearer ready than a new one. */
	while (relaxed_load(&zeros->ahead) == unit.start) {
		lock_acquire(&zeros->ahead_lock);
		lock_release(&zeros->ahead_lock);
	}
}

/* Lets the kernel serve @span from now on. */
static int zeros_release(struct zeros *zeros, struct span span)
{
	const int error = uffd_unregister(&zeros->faults.uffd, span);

	/* The block may have been unmapped or remapped under the fault, which does as well. */
	if (error && sys_is_mapped(span))
		return error;
	return uffd_wake(&zeros->faults.uffd, span);
}

/*
 * A stray is a fault in no attached range. Its page may be another userfaultfd's by now, and then
 * registering it is refused. A thread that is only woken faults again if it still has to.
 */
static int zeros_release_stray(struct zeros *zeros, struct span page)
{
	int error;

	lock_assert_held(&zeros->ranges_lock);
	if (!owners_try_lock_mappings())
		return 0;
	error = uffd_register(&zeros->faults.uffd, page) ? 0 : zeros_release(zeros, page);
	owners_unlock_mappings();
	return error;
}

static int zeros_fault(struct fault_service *faults, struct span page)
{
	struct zeros *zeros = container_of(faults, struct zeros, faults);
	const struct span unit = span_around(page, geometry_unit());
	/* The unit needs an entry of its own, since its range may be detached meanwhile. */
	struct owned_range *const guard = owners_add(OWNER_PAGER, unit, NULL);
	const struct target *target = NULL;
	int error = 0;

	if (!guard)
		return -ENOSPC;
	lock_acquire(&zeros->ranges_lock);
	owners_for_each(range, OWNER_ZEROS) {
		if (range->faults == faults && span_contains(owners_span(range), page.start))
			target = range->target;
	}
	if (!target)
		error = zeros_release_stray(zeros, page);
	lock_release(&zeros->ranges_lock);
	if (target) {
		zeros_supply(zeros, unit, target);
		error = zeros_release(zeros, unit);
	}
	owners_remove(guard);
	return error;
}

static void zeros_run(struct service_thread *thread)
{
	struct zeros *zeros = container_of(thread, struct zeros, faults.thread);
	const int error = faults_serve(&zeros->faults);

	lock_acquire(&zeros->ranges_lock);
	zeros->is_serving = false;
	faults_close(&zeros->faults);
	lock_release(&zeros->ranges_lock);
	staging_close(&zeros->staging);
	zeros->has_given_up = error;
	/* The supervisor publishes the new mode. */
	if (error)
		service_request();
	/* A thread that has given up would otherwise lie unjoined for as long as the pager runs. */
	while (!zeros->may_end)
		sys_futex_wait(&zeros->may_end, false, NEVER);
}

int zeros_start(struct zeros *zeros, bool huge_pages)
{
	static const struct page_source source = { .fault = zeros_fault,
						   .answered = faults_time_as_pager,
						   .retry_limit = RETRY_BRIEF,
						   .counter = COUNTER_PAGER_FAULTS };
	int error = faults_open(&zeros->faults, &source, UFFD_ALL_FAULTS);

	ASSERT(!zeros->faults.thread.is_started);
	zeros->faults.thread = (struct service_thread){ .name = "fallow-faults", .run = zeros_run };
	lock_init(&zeros->ahead_lock, RANK_ZEROS_AHEAD);
	lock_init(&zeros->ranges_lock, RANK_ZEROS_RANGES);
	zeros->moves = huge_pages && zeros->faults.uffd.can_move;
	zeros->may_end = false;
	zeros->has_given_up = false;
	zeros->is_serving = true;
	zeros->faults.is_stopping = false;
	zeros->faults.extra_fd = error ? error : (int)sys_call(SYS_eventfd2, 0, O_CLOEXEC);
	error = zeros->faults.extra_fd < 0 ? zeros->faults.extra_fd :
					     service_thread_start(&zeros->faults.thread);
	if (error) {
		zeros->is_serving = false;
		io_close(zeros->faults.extra_fd);
		faults_close(&zeros->faults);
		faults_destroy(&zeros->faults);
	}
	return error;
}

/* The caller shares the thread's fds, and so can wake it even if mprotect() is refused. */
void zeros_stop(struct zeros *zeros)
{
	if (!zeros->faults.thread.is_started)
		return;
	zeros->faults.is_stopping = true;
	zeros->may_end = true;
	sys_futex_wake(&zeros->may_end);
	io_write_all(zeros->faults.extra_fd, (const char *)&(uint64_t){ 1 }, sizeof(uint64_t));
	service_thread_join(&zeros->faults.thread);
	io_close(zeros->faults.extra_fd);
	faults_destroy(&zeros->faults);
}
