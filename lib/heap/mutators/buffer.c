/* SPDX-License-Identifier: MIT */
/*
 * Outside the young space, a buffer gets its GC_ALLOCATED bits as it is taken. Where threads share the
 * sweepers, the rest of a buffer can seldom be given back, so it is dropped only once little of it is left.
 */
#include "heap/mutators/buffer.h"

#include <string.h>

#include "base/settings.h"
#include "heap/spaces/block.h"
#include "heap/spaces/limits.h"
#include "heap/spaces/sweep.h"

#define SHARED_WASTE_SHARE 16

static void buffer_read_cursor(struct thread *thread)
{
	struct span *buffer = &thread->buffers[thread->heap->kind.first_space];

	if (sampler_is_on())
		thread->sampler.countdown =
			size_excess(thread->sampler.countdown,
				    span_between(buffer->start, thread->public.cursor).size);
	*buffer = span_between(thread->public.cursor, span_end(*buffer));
}

static void buffer_publish(struct thread *thread)
{
	const struct span buffer = thread->buffers[thread->heap->kind.first_space];
	const bool is_slow =
		settings.stress || thread->heap->listeners.of_allocations || !buffer.size;

	thread->public.cursor = buffer.start;
	thread->public.limit = is_slow ? buffer.start : span_end(buffer);
	/* The object that has the next sampled byte then takes the slow path. */
	if (sampler_is_on() && !is_slow)
		thread->public.limit =
			buffer.start + size_min(buffer.size, thread->sampler.countdown);
}

static void buffer_retire(struct thread *thread, enum fallow_space space)
{
	struct fallow_heap *heap = thread->heap;
	const struct span rest = thread->buffers[space];

	thread->buffers[space] = (struct span){ 0 };
	if (!rest.size)
		return;
	if (space != FALLOW_SPACE_YOUNG)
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
	sweep_pause(thread->heap);
	heap_unlock(thread->heap);
	buffer_publish(thread);
	thread->buffer_size /= 2;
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

	if (span.size && request->space != FALLOW_SPACE_YOUNG)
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
	heap->spaces.of[FALLOW_SPACE_HUGE].used += size;
	heap->spaces.of[FALLOW_SPACE_HUGE].allocated += size;
	heap->pacer.spent += size;
	if (space == FALLOW_SPACE_YOUNG)
		block_enter_nursery(block, GC_YOUNG);
	else
		gc_bitmap_set(GC_ALLOCATED, (struct span){ block->span.start, WORD });
	return (struct room){ { block->span.start, size }, block->region->zeroed, false };
}

/* Whether an object is better placed by itself than at the start of a new buffer. */
static bool buffer_is_bypassed(const struct thread *thread, enum fallow_space space, size_t size)
{
	const struct heap_kind *kind = &thread->heap->kind;
	const struct sweeper *small = &thread->heap->spaces.of[space].small;
	const size_t left = thread->buffers[space].size;

	if (kind->has_many_threads)
		return size > SWEEP_SMALL_MAX ||
		       left > size_max(thread->buffer_size, kind->buffer_least) /
				       SHARED_WASTE_SHARE;
	return size > SWEEP_SMALL_MAX && (!small->block || size > left + small->hole.size);
}

static size_t buffer_next_size(struct thread *thread)
{
	/* Under stress a collection is never far off, and more would be zeroed in vain. */
	if (settings.stress)
		return SWEEP_SMALL_MAX;
	thread->buffer_size = size_clamp(2 * thread->buffer_size, thread->heap->kind.buffer_least,
					 thread->heap->kind.buffer_most);
	return thread->buffer_size;
}

static struct room buffer_take_more(struct thread *thread, enum fallow_space space, size_t size,
				    enum urgency urgency)
{
	struct sweep_request request = { space, size, size, urgency };
	struct fallow_heap *heap = thread->heap;

	if (!limits_allow_allocation(heap, space, size, urgency))
		return (struct room){ 0 };
	if (size > GC_OBJECT_MAX)
		return buffer_take_huge(heap, space, size, urgency);
	if (buffer_is_bypassed(thread, space, size))
		return buffer_take(heap, &heap->spaces.of[space].medium, &request);
	buffer_retire(thread, space);
	request.most = size_max(size, buffer_next_size(thread));
	return buffer_take(heap, &heap->spaces.of[space].small, &request);
}

struct fallow_object *buffer_allocate(struct thread *thread, enum fallow_space space, size_t size,
				      enum urgency urgency)
{
	struct span *buffer = &thread->buffers[space];
	struct room taken;

	buffer_read_cursor(thread);
	taken = (struct room){ *buffer, true, true };
	if (size > buffer->size) {
		heap_lock(thread->heap);
		taken = buffer_take_more(thread, space, size, urgency);
		heap_unlock(thread->heap);
	}
	if (taken.span.size && !taken.is_zeroed)
		memset(taken.span.start, 0, taken.span.size);
	if (taken.span.size && taken.is_buffer)
		*buffer = span_between(taken.span.start + size, span_end(taken.span));
	if (sampler_is_on() && taken.span.size)
		thread->has_sample = sampler_count(&thread->sampler, size);
	buffer_publish(thread);
	return (struct fallow_object *)taken.span.start;
}
