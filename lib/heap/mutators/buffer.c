/* SPDX-License-Identifier: MIT */
/*
 * In the old and non-movable spaces, a buffer gets its GC_ALLOCATED bits as it is taken. Where threads share the
 * sweepers, the rest of a buffer can seldom be given back, so it is dropped only once little of it is left.
 */
#include "heap/mutators/buffer.h"

#include <string.h>

#include "base/checkers.h"
#include "base/settings.h"
#include "heap/spaces/block.h"
#include "heap/spaces/limits.h"
#include "heap/spaces/sweep.h"

#define SHARED_WASTE_SHARE 16

/*
 * Zeroing brings memory into the first-level cache, where it should stay until it is used. It also makes pages
 * resident, so the steps begin small after each collection.
 */
#define ZEROING_STEP_LEAST KIB
#define ZEROING_STEP_MOST (16 * KIB)

/* Outside the young space, a buffer is zeroed all at once. */
#define OLD_BUFFER_MAX (64 * KIB)
#define OLD_BUFFER_IF_SMALL KIB

/* In a concurrent cycle a thread helps after each buffer, and must not owe too much by then. */
#define ASSISTING_BUFFER_MAX (32 * KIB)

/* The threads' buffers together take no more than this share of the budget. */
#define BUDGET_SHARE 4

static void buffer_read_cursor(struct thread *thread)
{
	struct span *buffer = &thread->buffers[FALLOW_SPACE_YOUNG];

	if (sampler_is_on())
		thread->sampler.countdown =
			size_excess(thread->sampler.countdown,
				    span_between(buffer->start, thread->public.cursor).size);
	*buffer = span_between(thread->public.cursor, span_end(*buffer));
}

/* The inline path asks nothing of an object's size, so it is never shown room for one that needs a huge block. */
static void buffer_publish(struct thread *thread)
{
	char *const start = thread->buffers[FALLOW_SPACE_YOUNG].start;
	size_t size = size_min(span_between(start, thread->zeroed_to).size, OBJECT_MOVABLE_MAX);

	if (settings.stress || thread->heap->listeners.of_allocations)
		size = 0;
	/* The object that has the next sampled byte then takes the slow path. */
	if (sampler_is_on())
		size = size_min(size, thread->sampler.countdown);
	thread->public.cursor = start;
	thread->public.limit = size ? start + size : start;
}

static bool buffer_has_bits(enum fallow_space space)
{
	return space != FALLOW_SPACE_YOUNG && space != FALLOW_SPACE_READ_ONLY;
}

static void buffer_retire(struct thread *thread, enum fallow_space space)
{
	struct fallow_heap *heap = thread->heap;
	const struct span rest = thread->buffers[space];

	thread->buffers[space] = (struct span){ 0 };
	if (space == FALLOW_SPACE_YOUNG)
		thread->zeroed_to = NULL;
	if (!rest.size)
		return;
	if (buffer_has_bits(space))
		gc_bitmap_clear(GC_ALLOCATED, rest);
	sweep_give_back(heap, space, rest);
	heap->spaces.of[space].allocated -= rest.size;
	gc_pacer_refund(&heap->pacer, rest.size);
}

void buffer_retire_all(struct thread *thread)
{
	buffer_read_cursor(thread);
	heap_lock(thread->heap);
	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++)
		buffer_retire(thread, space);
	checkers_look_away();
	sweep_pause(thread->heap);
	checkers_look_back();
	heap_unlock(thread->heap);
	buffer_publish(thread);
	thread->buffer_size /= 2;
	thread->zeroing_step = 0;
}

/* What has been taken, and must be zeroed once the lock has been dropped. */
struct room {
	struct span span;
	bool is_zeroed;
	bool is_buffer;
};

static struct room buffer_take(struct fallow_heap *heap, struct sweeper *sweeper,
			       const struct sweep_request *request)
{
	const struct span span = sweep_take(heap, sweeper, request);

	if (span.size && buffer_has_bits(request->space))
		gc_bitmap_set(GC_ALLOCATED, span);
	heap->spaces.of[request->space].allocated += span.size;
	heap->pacer.spent += span.size;
	return (struct room){ span, sweeper->zeroed, request->most > request->least };
}

static struct room buffer_take_huge(struct fallow_heap *heap, enum fallow_space space, size_t size,
				    enum urgency urgency)
{
	struct gc_block *block = block_acquire(heap, space, size, urgency);

	if (!block)
		return (struct room){ 0 };
	block->live = size;
	cohort_mark_room(&heap->spaces, block->span);
	heap->spaces.of[block_account(block)].used += size;
	heap->spaces.of[block_account(block)].allocated += size;
	heap->pacer.spent += size;
	if (space == FALLOW_SPACE_YOUNG)
		block_enter_nursery(block, GC_YOUNG);
	return (struct room){ { block->span.start, size }, block->region->zeroed, false };
}

/* Whether an object is better placed by itself than at the start of a new buffer. */
static bool buffer_is_bypassed(const struct thread *thread, enum fallow_space space, size_t size)
{
	const struct heap_kind *kind = &thread->heap->kind;
	const struct sweeper *small = &thread->heap->spaces.of[space].own.small;
	const size_t left = thread->buffers[space].size;

	if (unlikely(checkers.watch_memory))
		return true;
	if (kind->has_many_threads)
		return size > SWEEP_SMALL_MAX ||
		       left > size_clamp(thread->buffer_size, kind->buffer_least, OLD_BUFFER_MAX) /
				       SHARED_WASTE_SHARE;
	return size > SWEEP_SMALL_MAX && (!small->block || size > left + small->hole.size);
}

static size_t buffer_next_size(struct thread *thread, enum fallow_space space)
{
	const struct fallow_heap *heap = thread->heap;
	const size_t share =
		heap->pacer.budget / BUDGET_SHARE / relaxed_load(&heap->mutators.thread_count);

	/* Under stress a collection is never far off, and more would be zeroed in vain. */
	if (settings.stress)
		return SWEEP_SMALL_MAX;
	if (space != FALLOW_SPACE_YOUNG && heap_is_small(heap))
		return OLD_BUFFER_IF_SMALL;
	thread->buffer_size = size_clamp(size_min(2 * thread->buffer_size, align_down(share, KIB)),
					 heap->kind.buffer_least, heap->kind.buffer_most);
	if (heap->collectors.phase != FALLOW_PHASE_IDLE)
		return size_min(thread->buffer_size, ASSISTING_BUFFER_MAX);
	return space == FALLOW_SPACE_YOUNG ? thread->buffer_size :
					     size_min(thread->buffer_size, OLD_BUFFER_MAX);
}

static struct room buffer_take_more(struct thread *thread, enum fallow_space space, size_t size,
				    enum urgency urgency)
{
	struct sweep_request request = { space, size, size, urgency };
	struct fallow_heap *heap = thread->heap;
	struct sweepers *sweepers = sweep_here(&heap->spaces.of[space]);
	struct room room = { 0 };

	if (!limits_allow_allocation(heap, space, size, urgency))
		return (struct room){ 0 };
	if (size > OBJECT_MOVABLE_MAX)
		return buffer_take_huge(heap, space, size, urgency);
	if (buffer_is_bypassed(thread, space, size)) {
		room = buffer_take(heap, &sweepers->medium, &request);
		/* The other sweeper may have the only block with room. */
		if (room.span.size || !sweepers->small.block || sweepers->small.hole.size < size)
			return room;
	}
	buffer_retire(thread, space);
	request.most = size_max(size, buffer_next_size(thread, space));
	room = buffer_take(heap, &sweepers->small, &request);
	request.most = size;
	return room.span.size || !sweepers->medium.block ?
		       room :
		       buffer_take(heap, &sweepers->medium, &request);
}

/* Makes sure that the next @size bytes of the young buffer are zeros. */
static void buffer_zero_ahead(struct thread *thread, size_t size)
{
	const struct span buffer = thread->buffers[FALLOW_SPACE_YOUNG];
	const struct span rest = span_between(thread->zeroed_to, span_end(buffer));
	const size_t missing = size_excess(size, buffer.size - rest.size);
	size_t more;

	if (!missing)
		return;
	thread->zeroing_step =
		size_clamp(2 * thread->zeroing_step, ZEROING_STEP_LEAST, ZEROING_STEP_MOST);
	more = size_min(size_max(missing, thread->zeroing_step), rest.size);
	memset(rest.start, 0, more);
	thread->zeroed_to += more;
}

/* Returns room for an object by itself; or NULL, if it has got a new buffer or nothing. */
static char *buffer_refill(struct thread *thread, enum fallow_space space, size_t size,
			   enum urgency urgency)
{
	struct room taken;

	heap_lock(thread->heap);
	checkers_look_away();
	taken = buffer_take_more(thread, space, size, urgency);
	checkers_look_back();
	heap_unlock(thread->heap);
	if (!taken.span.size)
		return NULL;
	checkers_allow(taken.span);
	if (thread->heap->collectors.phase != FALLOW_PHASE_IDLE)
		thread->unassisted += taken.span.size;
	if (taken.is_buffer && space == FALLOW_SPACE_YOUNG)
		thread->zeroed_to = taken.is_zeroed ? span_end(taken.span) : taken.span.start;
	else if (!taken.is_zeroed)
		memset(taken.span.start, 0, taken.span.size);
	if (!taken.is_buffer)
		return taken.span.start;
	thread->buffers[space] = taken.span;
	return NULL;
}

static bool buffer_fits(const struct span *buffer, size_t size)
{
	return size <= size_min(buffer->size, OBJECT_MOVABLE_MAX);
}

struct fallow_object *buffer_allocate(struct thread *thread, enum fallow_space space, size_t size,
				      enum urgency urgency)
{
	struct span *buffer = &thread->buffers[space];
	char *room;

	buffer_read_cursor(thread);
	room = buffer_fits(buffer, size) ? NULL : buffer_refill(thread, space, size, urgency);
	if (!room && buffer_fits(buffer, size)) {
		if (space == FALLOW_SPACE_YOUNG)
			buffer_zero_ahead(thread, size);
		room = buffer->start;
		*buffer = span_between(room + size, span_end(*buffer));
	}
	if (room)
		thread->has_sample = sampler_is_on() && sampler_count(&thread->sampler, size);
	buffer_publish(thread);
	return (struct fallow_object *)room;
}
