/* SPDX-License-Identifier: MIT */
/* Safepoints, and the scopes and calls that bear on them. */
#include "heap/stop.h"

#include <errno.h>

#include "base/message.h"
#include "heap/attach.h"
#include "heap/buffer.h"
#include "heap/collect.h"
#include "heap/context.h"
#include "heap/record.h"
#include "heap/world.h"

bool stop_is_forbidden(const struct thread *thread)
{
	return thread->forbidding || (thread->heap->options.is_shared && thread->runner->holds);
}

void stop_require_allowed(const struct thread *thread)
{
	if (thread->is_blocking || (thread->runner && thread->runner->is_blocking))
		message_abort("the heap was used inside a blocking call");
	if (thread->heap->is_busy)
		message_abort("a callback of the collector's collected, or reached a safepoint");
	if (thread->without_safepoints)
		message_abort("a collection or safepoint was reached inside a no-safepoint scope");
}

static void stop_rest(struct fallow_heap *heap)
{
	struct list *link;

	list_for_each(link, &heap->threads) {
		struct thread *thread = container_of(link, struct thread, link);

		context_take(thread);
		buffer_retire_all(thread);
	}
	heap->is_busy = true;
}

NOINLINE bool stop_begin_unless_collected(struct thread *thread, uint64_t collections)
{
	struct fallow_heap *heap = thread->heap;

	stop_require_allowed(thread);
	if (!heap->options.is_shared) {
		CONTEXT_SAVE_STACK(thread->context);
		stop_rest(heap);
		return true;
	}
	if (thread->runner->holds)
		message_abort("the shared heap cannot be stopped where collection is forbidden");
	ATTACH_SAVE_STACKS(thread->runner);
	world_enter(heap->world, thread->runner);
	if (heap_collections(heap) > collections) {
		world_leave(heap->world, thread->runner);
		return false;
	}
	world_stop(heap->world);
	heap_for_each_user(user, heap)
		stop_rest(user);
	return true;
}

void stop_begin(struct thread *thread)
{
	stop_begin_unless_collected(thread, UINT64_MAX);
}

void stop_end(struct thread *thread)
{
	heap_for_each_user(user, thread->heap)
		user->is_busy = false;
	if (thread->heap->options.is_shared)
		world_leave(thread->heap->world, thread->runner);
}

void fallow_safepoint_slow(struct fallow_thread *public)
{
	struct thread *thread = thread_of(public);
	struct runner *runner = thread->runner;
	struct fallow_heap *heap = thread->heap;

	stop_require_allowed(thread);
	if (runner && !runner->holds && runner->world->stopping) {
		ATTACH_SAVE_STACKS(runner);
		runner_hold_still(runner);
		runner_go(runner);
	}
	collect_if_requested(thread);
	if (runner && !runner->holds && (relaxed_load(&heap->requests) & REQUEST_SHARED)) {
		struct thread *visitor = thread_of(fallow_attach(runner->world->shared, NULL));

		heap->requests &= ~(unsigned int)REQUEST_SHARED;
		if (visitor) {
			visitor->context->stack = thread->context->stack;
			collect_if_requested(visitor);
			fallow_detach(&visitor->public);
		}
	}
	if (relaxed_load(&heap->requests) & REQUEST_DISPOSE) {
		heap->requests &= ~(unsigned int)REQUEST_DISPOSE;
		records_dispose(records_take_remains(heap));
	}
}

void fallow_blocking_begin(struct fallow_thread *public)
{
	struct thread *thread = thread_of(public);
	struct runner *runner = thread->runner;

	stop_require_allowed(thread);
	thread->is_blocking = true;
	if (!runner || runner->holds)
		return;
	ATTACH_SAVE_STACKS(runner);
	runner->is_blocking = true;
	runner_hold_still(runner);
}

void fallow_blocking_end(struct fallow_thread *public)
{
	struct thread *thread = thread_of(public);

	if (!thread->is_blocking)
		message_abort("fallow_blocking_end: the thread is not in a blocking call");
	thread->is_blocking = false;
	if (thread->runner && thread->runner->is_blocking) {
		int saved_errno = errno;

		runner_go(thread->runner);
		thread->runner->is_blocking = false;
		errno = saved_errno;
	}
}

void fallow_call_blocking(struct fallow_thread *thread, void (*function)(void *data), void *data)
{
	fallow_blocking_begin(thread);
	function(data);
	fallow_blocking_end(thread);
}

static void stop_hold(struct thread *thread, unsigned int *scopes)
{
	++*scopes;
	if (thread->runner)
		thread->runner->holds++;
}

static void stop_release(struct thread *thread, unsigned int *scopes, const char *function)
{
	if (!(*scopes)--)
		message_abort("%s: no such scope has begun", function);
	if (thread->runner)
		thread->runner->holds--;
}

void fallow_forbid_collection(struct fallow_thread *thread)
{
	stop_hold(thread_of(thread), &thread_of(thread)->forbidding);
}

void fallow_allow_collection(struct fallow_thread *thread)
{
	stop_release(thread_of(thread), &thread_of(thread)->forbidding, __func__);
}

void fallow_no_safepoint_begin(struct fallow_thread *thread)
{
	stop_hold(thread_of(thread), &thread_of(thread)->without_safepoints);
	/* So that every allocation, and not only one that collects, is caught. */
	if (FALLOW_CHECKED)
		buffer_retire_all(thread_of(thread));
}

void fallow_no_safepoint_end(struct fallow_thread *thread)
{
	stop_release(thread_of(thread), &thread_of(thread)->without_safepoints, __func__);
}
