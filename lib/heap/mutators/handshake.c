/* SPDX-License-Identifier: MIT */
/*
 * The asker's side of a handshake, and calls with a heap stopped. The asker is in a blocking call throughout, so two
 * threads may ask each other. It holds the world's lock while it acts for a thread, so no collection runs meanwhile.
 */
#include <errno.h>
#include <fallow/handshake.h>

#include "base/checkers.h"
#include "base/kernel/sys.h"
#include "heap/mutators/handshakee.h"
#include "heap/mutators/stop.h"
#include "heap/mutators/world.h"

#define LOOK_EVERY (10 * MILLISECOND)

static void handshake_hold_threads(struct fallow_heap *heap)
{
	if (heap->mutators.world)
		world_enter(heap->mutators.world, NULL);
	else
		handshake_lock(&heap->mutators.handshake.thread_list);
}

static void handshake_release_threads(struct fallow_heap *heap)
{
	if (heap->mutators.world)
		world_leave(heap->mutators.world, NULL);
	else
		handshake_unlock(&heap->mutators.handshake.thread_list);
}

/* A thread may be polling any of its world's heaps. */
static void handshake_request(struct fallow_heap *heap, bool is_wanted)
{
	struct fallow_heap *const first = heap->options.shared_heap ?: heap;

	heap_for_each_referrer(referrer, first) {
		if (is_wanted)
			referrer->mutators.requests |= REQUEST_HANDSHAKE;
		else
			referrer->mutators.requests &= ~(unsigned int)REQUEST_HANDSHAKE;
	}
}

/* Returns whether any thread was asked. */
static bool handshake_begin(struct fallow_heap *heap, const struct fallow_thread *target)
{
	bool has_any = false;

	heap_for_each_referrer(referrer, heap) {
		heap_for_each_thread(thread, referrer) {
			if (target && target != &thread->public)
				continue;
			handshakee_ask(thread);
			has_any = true;
		}
	}
	return has_any;
}

/* The function may have stored a young shared object in the local heap of a thread that is not running. */
static void handshake_note_stores(struct fallow_heap *heap)
{
	heap_for_each_local(local, heap->options.shared_heap ?: heap)
		relaxed_store(&local->roots.holders.has_run, true);
}

static void handshake_await(struct fallow_heap *heap)
{
	struct handshake *handshake = handshake_of(heap);

	for (;;) {
		const unsigned int events = handshake->events;

		/* Anew each time, since a thread may have made a heap and be polling that. */
		handshake_request(heap, true);
		heap_for_each_referrer(referrer, heap) {
			heap_for_each_thread(thread, referrer)
				handshakee_serve_if_blocking(thread);
		}
		handshake_note_stores(heap);
		if (!handshake->owing)
			break;
		handshake_release_threads(heap);
		sys_futex_wait(&handshake->events, events, clock_now() + LOOK_EVERY);
		handshake_hold_threads(heap);
	}
	handshake_request(heap, false);
}

static int handshake_run(struct fallow_heap *heap, const struct fallow_thread *target,
			 void (*function)(struct fallow_thread *target, void *data), void *data)
{
	struct handshake *handshake = handshake_of(heap);
	bool has_found;

	handshake_lock(&handshake->turn);
	handshake->function = function;
	handshake->data = data;
	handshake->owing = 0;
	handshake->has_lost_one = false;
	checkers_release(handshake);
	handshake_hold_threads(heap);
	has_found = handshake_begin(heap, target);
	handshake_await(heap);
	handshake_release_threads(heap);
	checkers_acquire(handshake);
	has_found &= !handshake->has_lost_one;
	handshake_unlock(&handshake->turn);
	return target && !has_found ? -ESRCH : 0;
}

int fallow_handshake(struct fallow_heap *heap, struct fallow_thread *target,
		     void (*function)(struct fallow_thread *target, void *data), void *data)
{
	int result;

	if (handshake_is_calling())
		message_abort(
			"fallow_handshake: called from the function of a handshake or a stop");
	world_for_each_attachment(own) {
		if (own->mutator && own->mutator->unparkable)
			return -EBUSY;
	}
	world_for_each_attachment(own) {
		own->handshakee.is_asking =
			!own->is_blocking && !(own->mutator && own->mutator->gc.is_blocking);
		if (own->handshakee.is_asking)
			fallow_blocking_begin(&own->public);
	}
	result = handshake_run(heap, target, function, data);
	world_for_each_attachment(own) {
		if (own->handshakee.is_asking)
			fallow_blocking_end(&own->public);
	}
	return result;
}

int fallow_call_stopped(struct fallow_thread *public,
			void (*function)(struct fallow_thread *thread, void *data), void *data)
{
	struct thread *thread = thread_of(public);

	if (thread->heap->kind.has_many_threads && thread->mutator->unparkable)
		return -EBUSY;
	stop_require_allowed(thread);
	handshakee_poll(thread);
	stop_begin(thread);
	handshake_call(thread, function, data);
	if (thread->heap->kind.has_many_threads)
		handshake_note_stores(thread->heap);
	stop_end(thread);
	return 0;
}

struct fallow_thread *fallow_next_thread(struct fallow_thread *public,
					 struct fallow_thread *previous)
{
	struct fallow_heap *const stopped = thread_of(public)->heap;
	struct fallow_heap *heap = previous ? thread_of(previous)->heap : stopped;
	const struct list *link =
		previous ? thread_of(previous)->link.next : heap->mutators.threads.next;

	if (!stopped->mutators.is_busy)
		message_abort("fallow_next_thread: the heap is not stopped");
	while (link == &heap->mutators.threads) {
		heap = heap == stopped ? heap->mutators.first_local : heap->mutators.next_local;
		if (!heap)
			return NULL;
		link = heap->mutators.threads.next;
	}
	return &container_of(link, struct thread, link)->public;
}

void **fallow_thread_data(struct fallow_thread *thread)
{
	return &thread_of(thread)->data;
}
