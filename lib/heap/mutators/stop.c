/* SPDX-License-Identifier: MIT */
/* Stops heaps; and the scopes that say when a thread may be stopped. */
#include "heap/mutators/stop.h"

#include "base/checkers.h"
#include "base/probe.h"
#include "base/settings.h"
#include "heap/events.h"
#include "heap/mutators/buffer.h"
#include "heap/mutators/world.h"
#include "heap/spaces/poison.h"
#include "heap/spaces/walk.h"

bool stop_is_forbidden(const struct thread *thread)
{
	return thread->forbidding ||
	       (thread->heap->kind.has_many_threads && thread->mutator->unparkable);
}

void stop_require_allowed(const struct thread *thread)
{
	if (thread->is_blocking || (thread->mutator && thread->mutator->gc.is_blocking))
		message_abort("the heap was used inside a blocking call");
	if (thread->heap->mutators.is_busy)
		message_abort("a callback of the collector's collected, or reached a safepoint");
	if (thread->without_safepoints)
		message_abort("a collection or safepoint was reached inside a no-safepoint scope");
}

static void stop_take_over(struct fallow_heap *heap)
{
	heap_for_each_thread(thread, heap) {
		context_take(thread);
		buffer_retire_all(thread);
	}
	heap->mutators.is_busy = true;
	if (unlikely(checkers.watch_memory))
		poison_lift(heap);
}

static void stop_take_over_world(struct world *world)
{
	struct remembered *remembered = &world->shared->roots.remembered;

	heap_for_each_referrer(referrer, world->shared)
		stop_take_over(referrer);
	list_for_each(mutator, &world->gc.mutators, struct mutator, gc.link)
		remembered_take(remembered, &mutator->stores);
	remembered->is_incomplete |= !heap_has_barriers(world->shared);
}

static void stop_note_pause(struct fallow_heap *heap)
{
	heap->mutators.pause_began_at = clock_now();
	PROBE1(pause_begin, heap);
	events_tell(heap, pause_began);
}

static NOINLINE bool stop_heap(struct thread *thread, uint64_t collections, bool is_pause)
{
	struct fallow_heap *heap = thread->heap;

	stop_require_allowed(thread);
	if (!heap->kind.has_many_threads) {
		CONTEXT_SAVE_STACK(thread->context);
		if (is_pause)
			stop_note_pause(heap);
		stop_take_over(heap);
		return true;
	}
	if (thread->mutator->unparkable)
		message_abort("the shared heap cannot be stopped where collection is forbidden");
	WORLD_SAVE_STACKS(thread->mutator);
	world_enter(heap->mutators.world, thread->mutator);
	if (gc_pacer_collections(&heap->pacer) > collections) {
		world_leave(heap->mutators.world, thread->mutator);
		return false;
	}
	if (is_pause)
		stop_note_pause(heap);
	world_stop(heap->mutators.world);
	stop_take_over_world(heap->mutators.world);
	return true;
}

bool stop_begin_pause(struct thread *thread, uint64_t collections)
{
	return stop_heap(thread, collections, true);
}

void stop_begin(struct thread *thread)
{
	stop_heap(thread, UINT64_MAX, false);
}

void stop_end(struct thread *thread)
{
	heap_assert_stopped(thread->heap);
	gc_assert_phase(&thread->heap->collectors.cycle, GC_PHASE_IDLE);
	heap_for_each_referrer(referrer, thread->heap) {
		if (unlikely(checkers.watch_memory))
			poison_apply(referrer);
		if (heap_is_small(referrer) && referrer->collectors.phase == FALLOW_PHASE_IDLE &&
		    !settings.verify)
			walk_drop_indexes(referrer);
		referrer->mutators.is_busy = false;
	}
	if (thread->heap->kind.has_many_threads)
		world_leave(thread->heap->mutators.world, thread->mutator);
}

static void stop_open_scope(struct thread *thread, unsigned int *scopes)
{
	++*scopes;
	if (thread->mutator)
		thread->mutator->unparkable++;
}

static void stop_close_scope(struct thread *thread, unsigned int *scopes, const char *function)
{
	if (!(*scopes)--)
		message_abort("%s: no such scope has begun", function);
	if (thread->mutator)
		thread->mutator->unparkable--;
}

void fallow_forbid_collection(struct fallow_thread *thread)
{
	stop_open_scope(thread_of(thread), &thread_of(thread)->forbidding);
}

void fallow_allow_collection(struct fallow_thread *thread)
{
	stop_close_scope(thread_of(thread), &thread_of(thread)->forbidding, __func__);
}

void fallow_no_safepoint_begin(struct fallow_thread *thread)
{
	stop_open_scope(thread_of(thread), &thread_of(thread)->without_safepoints);
	/* So that every allocation, and not only one that collects, is caught. */
	if (FALLOW_CHECKED)
		buffer_retire_all(thread_of(thread));
}

void fallow_no_safepoint_end(struct fallow_thread *thread)
{
	stop_close_scope(thread_of(thread), &thread_of(thread)->without_safepoints, __func__);
}
