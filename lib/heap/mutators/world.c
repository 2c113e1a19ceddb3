/* SPDX-License-Identifier: MIT */
/* Each heap has one word that its threads poll. A world's stop sets a flag in the words of all its heaps. */
#include "heap/mutators/world.h"

THREAD_LOCAL struct thread *world_attachments;

struct mutator *world_find_mutator(const struct world *world)
{
	world_for_each_attachment(thread) {
		if (thread->mutator && mutator_world(thread->mutator) == world)
			return thread->mutator;
	}
	return NULL;
}

void world_require_whole(const struct world *world)
{
	if (world->is_abandoned)
		message_abort(
			"a shared heap was used in a child that a signal handler had forked in the middle of "
			"a call to Fallow, beside other threads; such a child must exec or exit");
}

void world_enter(struct world *world, struct mutator *mutator)
{
	world_require_whole(world);
	if (mutator)
		gc_mutator_park(&mutator->gc);
	lock_acquire(&world->gc.lock);
}

NOINLINE struct mutator *world_enter_to_change(struct world *world)
{
	struct mutator *mutator = world_find_mutator(world);

	if (mutator && (mutator->unparkable || mutator->gc.is_blocking))
		message_abort(
			"a heap was joined or left inside a blocking call, or where collection is forbidden");
	WORLD_SAVE_STACKS(mutator);
	world_enter(world, mutator);
	return mutator;
}

void world_stop(struct world *world)
{
	gc_world_request_stop(&world->gc);
	heap_for_each_referrer(heap, world->shared)
		heap->mutators.requests |= REQUEST_STOP;
	gc_world_await_stop(&world->gc);
}

void world_leave(struct world *world, struct mutator *mutator)
{
	if (relaxed_load(&world->gc.is_stopping)) {
		heap_for_each_referrer(heap, world->shared)
			heap->mutators.requests &= ~(unsigned int)REQUEST_STOP;
		gc_world_resume(&world->gc);
	}
	if (mutator)
		gc_mutator_unpark(&mutator->gc);
	lock_release(&world->gc.lock);
}

void fallow_request_collection(struct fallow_heap *heap, enum fallow_collection kind)
{
	heap_lock(heap);
	heap->mutators.requests |= 1U << size_min((unsigned int)kind, FALLOW_COLLECT_FULL);
	heap_for_each_local(local, heap)
		local->mutators.requests |= REQUEST_SHARED;
	heap_unlock(heap);
}
