/* SPDX-License-Identifier: MIT */
/* What a thread does when it finds its heap's polled word set. */
#include "heap/collectors/collect.h"
#include "heap/mutators/handshakee.h"
#include "heap/mutators/stop.h"
#include "heap/mutators/world.h"
#include "heap/roots/records.h"

/* The thread of a local heap attaches to the shared one for as long as that takes. */
static void safepoint_collect_shared(const struct thread *thread)
{
	struct fallow_thread *attached = fallow_attach(thread->heap->options.shared_heap, NULL);

	thread->heap->mutators.requests &= ~(unsigned int)REQUEST_SHARED;
	if (!attached)
		return;
	thread_of(attached)->context->stack = thread->context->stack;
	collect_if_requested(thread_of(attached));
	fallow_detach(attached);
}

void fallow_safepoint_slow(struct fallow_thread *public)
{
	struct thread *thread = thread_of(public);
	struct mutator *mutator = thread->mutator;
	_Atomic unsigned int *requests = &thread->heap->mutators.requests;
	const bool may_park = mutator && !mutator->unparkable;

	stop_require_allowed(thread);
	if (may_park && mutator->gc.world->is_stopping) {
		WORLD_SAVE_STACKS(mutator);
		gc_mutator_wait_and_help(&mutator->gc);
	}
	if (mutator)
		world_require_whole(mutator_world(mutator));
	handshakee_serve(thread);
	collect_if_requested(thread);
	if (may_park && (relaxed_load(requests) & REQUEST_SHARED))
		safepoint_collect_shared(thread);
	if (relaxed_load(requests) & REQUEST_DISPOSE) {
		*requests &= ~(unsigned int)REQUEST_DISPOSE;
		records_dispose(records_take_dead(thread->heap));
	}
}
