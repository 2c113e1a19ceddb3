/* SPDX-License-Identifier: MIT */
/*
 * A block's density is known only once it has been traced. But survivors come in runs, so when one
 * block has proved dense, in this collection or the last, the others are taken to be so too.
 */
#include "heap/collectors/promote.h"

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

char *promote_find_room(struct tracer *tracer, struct gc_block *from, size_t size)
{
	const size_t copied = relaxed_load(&from->copied);
	char *room = NULL;

	ASSERT(tracer->gc.team || *gc_role_of(from->span.start) == GC_ROLE_EVACUATE);
	if (copied < PROMOTE_DENSE && copied + size >= PROMOTE_DENSE)
		tracer->dense_blocks++;
	if (copied || !tracer->may_promote_dense || !tracer->dense_blocks) {
		tracer_lock_heap(tracer);
		room = promote_take_room(tracer, size);
		tracer_unlock_heap(tracer);
	}
	/* Another tracer of the team may be copying the block's first object just now. */
	if (!room)
		__atomic_store_n(gc_role_of(from->span.start),
				 copied || tracer->gc.team ? GC_ROLE_SPLIT : GC_ROLE_PROMOTE,
				 __ATOMIC_SEQ_CST);
	return room;
}
