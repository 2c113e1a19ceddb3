/* SPDX-License-Identifier: MIT */
/*
 * Allocation buffers. Outside the young space one is marked as it is taken, as old objects are.
 *
 * In the shared heap, threads take them in turn from the same sweepers, so the rest of one can
 * seldom be given back. A thread's buffers therefore start small and double as it uses them up, and
 * one is dropped only once little of it is left.
 */
#include "heap/buffer.h"

#include <string.h>

#include "base/settings.h"
#include "heap/marks.h"
#include "heap/sizing.h"
#include "heap/sweep.h"

/* Zeroing a buffer brings it into the first-level cache, where it should stay until it is used. */
#define BUFFER_SIZE (16 * KIB)

#define SHARED_BUFFER_MIN KIB
#define SHARED_BUFFER_MAX (64 * KIB)
#define SHARED_WASTE_SHARE 16

/* The buffer that the inline path allocates from. */
static struct span *buffer_inline(struct thread *thread)
{
	return &thread->buffers[thread->heap->options.is_shared ? FALLOW_SPACE_OLD :
								  FALLOW_SPACE_YOUNG];
}

static void buffer_read_cursor(struct thread *thread)
{
	struct span *buffer = buffer_inline(thread);

	if (sampler_is_on())
		thread->sampler.countdown =
			size_excess(thread->sampler.countdown,
				    span_between(buffer->start, thread->public.cursor).size);
	*buffer = span_between(thread->public.cursor, span_end(*buffer));
}

static void buffer_publish(struct thread *thread)
{
	const struct span buffer = *buffer_inline(thread);
	const bool is_slow = settings.stress || thread->heap->hears_allocations || !buffer.size;

	thread->public.cursor = buffer.start;
	thread->public.limit = is_slow ? buffer.start : span_end(buffer);
	/* The object that has the next sampled byte then takes the slow path. */
	if (sampler_is_on() && !is_slow)
		thread->public.limit =
			buffer.start + size_min(buffer.size, thread->sampler.countdown);
}

/* The caller holds the heap's lock, here and wherever a sweeper is used. */
static void buffer_retire(struct thread *thread, enum fallow_space space)
{
	struct fallow_heap *heap = thread->heap;
	const struct span rest = thread->buffers[space];

	thread->buffers[space] = (struct span){ 0 };
	if (!rest.size)
		return;
	if (space != FALLOW_SPACE_YOUNG)
		marks_clear(rest);
	sweep_give_back(heap, &heap->spaces[space].small, space, rest);
	heap->spaces[space].allocated -= rest.size;
	heap->sizing.spent = size_excess(heap->sizing.spent, rest.size);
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
struct taking {
	struct span span;
	bool is_zeroed;
	bool is_buffer;
};

static struct taking buffer_take(struct fallow_heap *heap, struct sweeper *sweeper,
				 const struct sweep_request *request)
{
	const struct span span = sweep_take(heap, sweeper, request);

	if (span.size && request->space != FALLOW_SPACE_YOUNG)
		marks_set(span);
	heap->spaces[request->space].allocated += span.size;
	heap->sizing.spent += span.size;
	return (struct taking){ span, sweeper->zeroed, request->most > request->least };
}

static struct taking buffer_take_huge(struct fallow_heap *heap, enum fallow_space rules,
				      size_t size, enum reach reach)
{
	struct tract *tract = tract_acquire(heap, rules, size, reach);

	if (!tract)
		return (struct taking){ 0 };
	tract->live = size;
	heap->spaces[FALLOW_SPACE_HUGE].used += size;
	heap->spaces[FALLOW_SPACE_HUGE].allocated += size;
	heap->sizing.spent += size;
	if (rules == FALLOW_SPACE_YOUNG) {
		*tract_fate(tract) = TRACT_MARK;
		tract->next = heap->nursery;
		heap->nursery = tract;
	} else {
		marks_set((struct span){ tract->span.start, WORD });
	}
	return (struct taking){ { tract->span.start, size }, tract->region->zeroed, false };
}

/* Whether an object is better placed by itself than at the start of a new buffer. */
static bool buffer_is_bypassed(const struct thread *thread, enum fallow_space space, size_t size)
{
	const struct sweeper *small = &thread->heap->spaces[space].small;
	const size_t left = thread->buffers[space].size;

	if (thread->heap->options.is_shared)
		return size > SWEEP_SMALL_MAX ||
		       left > size_max(thread->buffer_size, SHARED_BUFFER_MIN) / SHARED_WASTE_SHARE;
	return size > SWEEP_SMALL_MAX && (!small->tract || size > left + small->hole.size);
}

static size_t buffer_next_size(struct thread *thread)
{
	/* Under stress a collection is never far off, and more would be zeroed in vain. */
	if (settings.stress)
		return SWEEP_SMALL_MAX;
	if (!thread->heap->options.is_shared)
		return BUFFER_SIZE;
	thread->buffer_size =
		size_clamp(2 * thread->buffer_size, SHARED_BUFFER_MIN, SHARED_BUFFER_MAX);
	return thread->buffer_size;
}

static struct taking buffer_take_more(struct thread *thread, enum fallow_space space, size_t size,
				      enum reach reach)
{
	struct sweep_request request = { space, size, size, reach };
	struct fallow_heap *heap = thread->heap;

	if (!sizing_allows_allocation(heap, space, size, reach))
		return (struct taking){ 0 };
	if (size > TRACT_OBJECT_MAX)
		return buffer_take_huge(heap, space, size, reach);
	if (buffer_is_bypassed(thread, space, size))
		return buffer_take(heap, &heap->spaces[space].medium, &request);
	buffer_retire(thread, space);
	request.most = size_max(size, buffer_next_size(thread));
	return buffer_take(heap, &heap->spaces[space].small, &request);
}

struct fallow_object *buffer_allocate(struct thread *thread, enum fallow_space space, size_t size,
				      enum reach reach)
{
	struct span *buffer = &thread->buffers[space];
	struct taking taken;

	buffer_read_cursor(thread);
	taken = (struct taking){ *buffer, true, true };
	if (size > buffer->size) {
		heap_lock(thread->heap);
		taken = buffer_take_more(thread, space, size, reach);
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
