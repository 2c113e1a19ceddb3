/* SPDX-License-Identifier: MIT */
/*
 * The thread that answers faults. It takes no lock that a faulting thread can hold, and it leaves
 * no fault unanswered: failing all else it closes the descriptor, which wakes every waiter.
 */
#include "uffd/handler.h"

#include <fcntl.h>
#include <poll.h>

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/retry.h"
#include "base/kernel/sys.h"
#include "uffd/claim.h"
#include "uffd/pager.h"

static bool handler_is_serving(const struct handler *handler)
{
	return relaxed_load(&handler->serving);
}

/* The caller holds ranges_lock. */
static struct attachment *handler_find(struct handler *handler, const char *address)
{
	for (size_t i = 0; i < handler->range_count; i++) {
		if (span_contains(handler->ranges[i].span, address))
			return &handler->ranges[i];
	}
	return NULL;
}

int handler_attach(struct handler *handler, const struct attachment *range)
{
	int error = handler_is_serving(handler) ? claim_make(range->span) : -EOPNOTSUPP;

	if (error)
		return error;
	lock_acquire(&handler->ranges_lock);
	error = handler->range_count < HANDLER_RANGES_MAX ?
			uffd_register(&handler->uffd, range->span) :
			-ENOSPC;
	if (!error)
		handler->ranges[handler->range_count++] = *range;
	lock_release(&handler->ranges_lock);
	if (error)
		claim_drop(range->span);
	return error;
}

void handler_detach(struct handler *handler, struct span span)
{
	struct attachment *range;

	lock_acquire(&handler->ranges_lock);
	range = handler_find(handler, span.start);
	if (range) {
		/* Should this fail, a fault there finds no range and tries again. */
		uffd_unregister(&handler->uffd, range->span);
		*range = handler->ranges[--handler->range_count];
	}
	lock_release(&handler->ranges_lock);
	claim_drop(span);
}

int handler_supply_ahead(struct handler *handler, struct stage *stage,
			 const struct attachment *chunk)
{
	int error;

	lock_acquire(&handler->ahead_lock);
	relaxed_store(&handler->ahead, chunk->span.start);
	error = stage_supply(stage, &handler->uffd, chunk, handler->huge_pages);
	relaxed_store(&handler->ahead, NULL);
	lock_release(&handler->ahead_lock);
	return error;
}

/* Whatever it fails to supply, the kernel will. */
static void handler_supply(struct handler *handler, const struct attachment *chunk)
{
	/* The program has caught up with the crew, whose page is nearer ready than a new one. */
	if (relaxed_load(&handler->ahead) == chunk->span.start) {
		while (relaxed_load(&handler->ahead) == chunk->span.start) {
			lock_acquire(&handler->ahead_lock);
			lock_release(&handler->ahead_lock);
		}
		return;
	}
	stage_supply(&handler->stage, &handler->uffd, chunk, handler->huge_pages);
	if (handler->stage.loaded)
		stage_close(&handler->stage);
}

/* Lets the kernel serve @span from now on. */
static int handler_release(struct handler *handler, struct span span)
{
	int error = uffd_unregister(&handler->uffd, span);

	/* The block may have been unmapped or remapped under the fault, which does as well. */
	if (error && sys_is_mapped(span))
		return error;
	return uffd_wake(&handler->uffd, span);
}

/*
 * The page may be another userfaultfd's by now, and then registering it is refused. A thread that is only
 * woken faults again if it still has to.
 */
static int handler_release_stray(struct handler *handler, struct span page)
{
	int error;

	if (!claim_mappings())
		return uffd_wake(&handler->uffd, page);
	error = uffd_register(&handler->uffd, page) ? uffd_wake(&handler->uffd, page) :
						      handler_release(handler, page);
	claim_drop_mappings();
	return error;
}

static int handler_answer(struct handler *handler, char *address)
{
	const struct span chunk = span_around((struct span){ address, 1 }, geometry_unit());
	struct attachment range = { 0 };
	const struct attachment *found;
	/* Its range may be detached meanwhile. */
	int error = claim_make(chunk);

	if (error)
		return error;
	lock_acquire(&handler->ranges_lock);
	found = handler_find(handler, address);
	if (found)
		range = *found;
	else
		error = handler_release_stray(
			handler, span_around((struct span){ address, 1 }, geometry_page()));
	lock_release(&handler->ranges_lock);
	if (found) {
		handler_supply(handler, &(struct attachment){ chunk, range.source, range.target });
		error = handler_release(handler, chunk);
	}
	claim_drop(chunk);
	return error;
}

static void handler_close(struct handler *handler)
{
	lock_acquire(&handler->ranges_lock);
	relaxed_store(&handler->serving, false);
	handler->range_count = 0;
	sys_close(handler->uffd.descriptor);
	lock_release(&handler->ranges_lock);
}

static void handler_run(struct service_thread *thread)
{
	struct handler *handler = container_of(thread, struct handler, thread);
	struct pollfd events[] = {
		{ .fd = handler->stop_event, .events = POLLIN },
		{ .fd = handler->uffd.descriptor, .events = POLLIN },
	};

	for (unsigned int failures = 0; !events[0].revents;) {
		char *address;
		int error = uffd_read_fault(&handler->uffd, &address);

		if (!error) {
			const uint64_t heard_at = clock_now();

			counter_add(COUNTER_PAGER_FAULTS, 1);
			while ((error = handler_answer(handler, address)) &&
			       retry_after(++failures))
				continue;
			pager_time_fault(address, heard_at);
		} else if (error == -EAGAIN) {
			error = (int)sys_call(SYS_ppoll, events, ARRAY_SIZE(events), NULL, NULL, 0);
		}
		failures = error < 0 && error != -EINTR ? failures + 1 : 0;
		if (failures && !retry_after(failures)) {
			handler_close(handler);
			handler->has_given_up = true;
			pager_publish();
			break;
		}
	}
	stage_close(&handler->stage);
	/* One that has given up would otherwise lie unjoined for as long as the pager runs. */
	while (!handler->stopping)
		sys_futex_wait(&handler->stopping, 0, NEVER);
}

int handler_start(struct handler *handler, bool huge_pages)
{
	int error = uffd_open(&handler->uffd);

	if (error)
		return error;
	handler->thread = (struct service_thread){ .name = "fallow-faults", .run = handler_run };
	handler->huge_pages = huge_pages;
	handler->range_count = 0;
	handler->stopping = 0;
	handler->has_given_up = false;
	handler->stop_event = (int)sys_call(SYS_eventfd2, 0, O_CLOEXEC);
	relaxed_store(&handler->serving, true);
	error = handler->stop_event < 0 ? handler->stop_event :
					  service_thread_start(&handler->thread);
	handler->started = !error;
	if (error) {
		relaxed_store(&handler->serving, false);
		sys_close(handler->stop_event);
		sys_close(handler->uffd.descriptor);
	}
	return error;
}

void handler_stop(struct handler *handler)
{
	const uint64_t one = 1;

	if (!handler->started)
		return;
	handler->stopping = 1;
	sys_futex_wake(&handler->stopping);
	sys_write_all(handler->stop_event, (const char *)&one, sizeof(one));
	service_thread_join(&handler->thread);
	sys_close(handler->stop_event);
	if (handler_is_serving(handler))
		handler_close(handler);
	handler->started = false;
}

bool handler_has_given_up(const struct handler *handler)
{
	return handler->has_given_up;
}

void handler_reset_in_child(struct handler *handler)
{
	/* The child inherits neither the descriptor, nor the registrations, nor the stages. */
	if (handler->started || handler_is_serving(handler))
		*handler = (struct handler){ 0 };
}
