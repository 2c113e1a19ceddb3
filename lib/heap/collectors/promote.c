/* SPDX-License-Identifier: MIT */
/*
 * A block's density is known only once it has been traced. But survivors come in runs, so when one
 * block has proved dense, in this collection or the last, the others are taken to be so too.
 */
#include "heap/collectors/promote.h"

#include <string.h>

#include "heap/objects/padding.h"
#include "heap/spaces/sweep.h"

#define ROOM_SIZE (32 * KIB)

void promote_give_back(struct tracer *tracer)
{
	if (tracer->room.size)
		sweep_give_back(tracer->visitor.heap, FALLOW_SPACE_OLD, tracer->room);
	tracer->room.size = 0;
}

static char *promote_take_room(struct tracer *tracer, size_t size)
{
	struct fallow_heap *heap = tracer->visitor.heap;
	struct sweepers *old = heap->spaces.of[FALLOW_SPACE_OLD].sweepers;
	/* A survivor that stays where it is may be on the wrong node, which is worse than passing a ceiling. */
	struct sweep_request request = { FALLOW_SPACE_OLD, size, size,
					 block_may_be_promoted(heap) ? URGENCY_SOFT_LIMIT :
								       URGENCY_HARD_LIMIT };
	char *room;

	if (size > tracer->room.size && size > SWEEP_SMALL_MAX)
		return sweep_take(heap, &old->medium, &request).start;
	if (size > tracer->room.size) {
		promote_give_back(tracer);
		request.most = ROOM_SIZE;
		tracer->room = sweep_take(heap, &old->small, &request);
	}
	room = tracer->room.start;
	if (room)
		tracer->room = (struct span){ room + size, tracer->room.size - size };
	return room;
}

static void promote_pad(struct span unused)
{
	if (!unused.size)
		return;
	memset(unused.start, 0, unused.size);
	gc_bitmap_set_object(GC_ALLOCATED, gc_bitmap_of(GC_ALLOCATED, unused.start), unused, true);
}

/* The object itself gets its bits when it is scanned. */
static char *promote_take_padded_room(struct tracer *tracer, uintptr_t header, size_t size)
{
	struct span room = { .size = size + padding_size(header) };
	char *object;

	room.start = promote_take_room(tracer, room.size);
	if (!room.start || !(header & HEADER_PADDED))
		return room.start;
	if (span_end(room) == tracer->room.start) {
		room.size -= padding_spare(room.start);
		tracer->room = span_between(span_end(room), span_end(tracer->room));
	}
	object = padding_skip(room.start);
	promote_pad(span_between(room.start, object));
	promote_pad(span_between(object + size, span_end(room)));
	return object;
}

char *promote_find_room(struct tracer *tracer, struct gc_block *from, uintptr_t header, size_t size)
{
	const size_t copied = relaxed_load(&from->copied);
	char *room = NULL;

	ASSERT(tracer->gc.team || *gc_role_of(from->span.start) == GC_ROLE_EVACUATE);
	if (copied < PROMOTE_DENSE && copied + size >= PROMOTE_DENSE)
		tracer->dense_blocks++;
	if (copied || !tracer->may_promote_dense || !tracer->dense_blocks) {
		tracer_lock_heap(tracer);
		room = promote_take_padded_room(tracer, header, size);
		tracer_unlock_heap(tracer);
	}
	/* Another tracer of the team may be copying the block's first object just now. */
	if (!room)
		__atomic_store_n(gc_role_of(from->span.start),
				 copied || tracer->gc.team ? GC_ROLE_SPLIT : GC_ROLE_PROMOTE,
				 __ATOMIC_SEQ_CST);
	return room;
}
