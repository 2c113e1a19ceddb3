/* SPDX-License-Identifier: MIT */
/* Allocation buffers. Outside the young space one is marked as it is taken, as old objects are. */
#include "heap/buffer.h"

#include <string.h>

#include "base/settings.h"
#include "heap/marks.h"
#include "heap/sizing.h"
#include "heap/sweep.h"

/* Zeroing a buffer brings it into the first-level cache, where it should stay until it is used. */
#define BUFFER_SIZE (16 * KIB)

static void buffer_read_cursor(struct thread *thread)
{
	struct span *young = &thread->buffers[FALLOW_SPACE_YOUNG];

	*young = span_between(thread->public.cursor, span_end(*young));
}

static void buffer_publish(struct thread *thread)
{
	const struct span young = thread->buffers[FALLOW_SPACE_YOUNG];

	thread->public.cursor = young.start;
	thread->public.limit = settings.stress || !young.size ? young.start : span_end(young);
}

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
	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++)
		buffer_retire(thread, space);
	buffer_publish(thread);
	sweep_pause(thread->heap);
}

static struct span buffer_take(struct fallow_heap *heap, struct sweeper *sweeper,
			       const struct sweep_request *request)
{
	struct span taken = sweep_take(heap, sweeper, request);

	if (!taken.size)
		return taken;
	if (!sweeper->zeroed)
		memset(taken.start, 0, taken.size);
	if (request->space != FALLOW_SPACE_YOUNG)
		marks_set(taken);
	heap->spaces[request->space].allocated += taken.size;
	heap->sizing.spent += taken.size;
	return taken;
}

static char *buffer_allocate_huge(struct fallow_heap *heap, enum fallow_space rules, size_t size,
				  enum reach reach)
{
	struct tract *tract = tract_acquire(heap, rules, size, reach);

	if (!tract)
		return NULL;
	if (!tract->region->zeroed)
		memset(tract->span.start, 0, size);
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
	return tract->span.start;
}

static char *buffer_allocate_outside(struct thread *thread, enum fallow_space space, size_t size,
				     enum reach reach)
{
	struct sweep_request request = { space, size, size, reach };
	struct fallow_heap *heap = thread->heap;
	struct span taken;

	if (!sizing_allows_allocation(heap, space, size, reach))
		return NULL;
	if (size > TRACT_OBJECT_MAX)
		return buffer_allocate_huge(heap, space, size, reach);
	/* Under stress a collection is never far off, and more would be zeroed in vain. */
	request.most = size_max(size, settings.stress ? SWEEP_SMALL_MAX : BUFFER_SIZE);
	if (size > SWEEP_SMALL_MAX &&
	    (!heap->spaces[space].small.tract ||
	     size > thread->buffers[space].size + heap->spaces[space].small.hole.size)) {
		request.most = size;
		return buffer_take(heap, &heap->spaces[space].medium, &request).start;
	}
	buffer_retire(thread, space);
	taken = buffer_take(heap, &heap->spaces[space].small, &request);
	if (taken.size)
		thread->buffers[space] = span_between(taken.start + size, span_end(taken));
	return taken.start;
}

struct fallow_object *buffer_allocate(struct thread *thread, enum fallow_space space, size_t size,
				      enum reach reach)
{
	struct span *buffer = &thread->buffers[space];
	char *object;

	buffer_read_cursor(thread);
	if (size <= buffer->size) {
		object = buffer->start;
		*buffer = (struct span){ object + size, buffer->size - size };
	} else {
		object = buffer_allocate_outside(thread, space, size, reach);
	}
	buffer_publish(thread);
	return (struct fallow_object *)object;
}
