/* SPDX-License-Identifier: MIT */
/*
 * A young collection promotes every survivor. It copies those of sparse tracts into the old space's
 * holes, and leaves those of dense or pinned tracts where they are. So it needs no room in reserve.
 *
 * A tract's density is known only once it has been traced. But survivors come in runs, so when some
 * tracts have proved dense, here or in the last collection, the others are taken to be so too.
 */
#include "heap/scavenge.h"

#include "base/settings.h"
#include "heap/dirty.h"
#include "heap/roots.h"
#include "heap/spares.h"
#include "heap/sweep.h"
#include "heap/weak.h"

#define DENSE_TRACTS_TO_STOP_COPYING 1
#define ROOM_SIZE (32 * KIB)

static void scavenge_give_back_room(struct tracer *tracer)
{
	if (tracer->room.size)
		sweep_give_back(tracer->heap, &tracer->heap->spaces[FALLOW_SPACE_OLD].small,
				FALLOW_SPACE_OLD, tracer->room);
	tracer->room.size = 0;
}

static char *scavenge_take_room(struct tracer *tracer, size_t size)
{
	struct heap_space *old = &tracer->heap->spaces[FALLOW_SPACE_OLD];
	struct sweep_request request = { FALLOW_SPACE_OLD, size, size, REACH_COMFORT };
	char *room;

	if (size > tracer->room.size && size > SWEEP_SMALL_MAX)
		return sweep_take(tracer->heap, &old->medium, &request).start;
	if (size > tracer->room.size) {
		scavenge_give_back_room(tracer);
		request.most = ROOM_SIZE;
		tracer->room = sweep_take(tracer->heap, &old->small, &request);
	}
	room = tracer->room.start;
	if (room)
		tracer->room = (struct span){ room + size, tracer->room.size - size };
	return room;
}

char *scavenge_find_room(struct tracer *tracer, struct tract *from, size_t size)
{
	char *room = NULL;

	if (from->copied < SCAVENGE_DENSE && from->copied + size >= SCAVENGE_DENSE)
		tracer->dense_tracts++;
	if (from->copied || !tracer->may_promote_dense ||
	    tracer->dense_tracts < DENSE_TRACTS_TO_STOP_COPYING)
		room = scavenge_take_room(tracer, size);
	if (!room)
		*tract_fate(from) = from->copied ? TRACT_MIXED : TRACT_MARK;
	return room;
}

static void scavenge_remembered(struct tracer *tracer)
{
	const struct vector *objects = &tracer->heap->remembered;
	const struct vector *slots = &tracer->heap->remembered_slots;

	for (size_t i = 0; i < objects->count; i++)
		trace_rescan(tracer, (struct fallow_object *)objects->words[i]);
	for (size_t i = 0; i < slots->count; i++) {
		if (i + 8 < slots->count)
			__builtin_prefetch((void *)slots->words[i + 8]);
		fallow_visit(&tracer->visitor, (fallow_value *)slots->words[i]);
		if (i % 256 == 255)
			trace_drain(tracer);
	}
}

static void scavenge_settle(struct fallow_heap *heap)
{
	size_t survived = 0, dense = 0;

	/* These have gone unused for a whole nursery. */
	spares_drop(heap);
	while (heap->nursery) {
		struct tract *tract = heap->nursery;
		const bool fresh = tract->rules == FALLOW_SPACE_YOUNG && !tract->is_huge;
		size_t survivors = tract->copied;

		heap->nursery = tract->next;
		heap->totals.moved_bytes += tract->copied;
		tract->copied = 0;
		survivors += tract_settle(tract);
		survived += fresh ? survivors : 0;
		dense += fresh && survivors >= SCAVENGE_DENSE ? survivors : 0;
	}
	heap->sizing.survivors_are_dense = dense > survived / 2;
}

void scavenge(struct fallow_heap *heap)
{
	struct tracer *tracer = heap->tracer;

	trace_begin(tracer, heap, TRACE_COPYING);
	tracer->may_promote_dense = !settings.stress && tracts_may_be_promoted(heap);
	tracer->dense_tracts = heap->sizing.survivors_are_dense ? DENSE_TRACTS_TO_STOP_COPYING : 0;
	roots_pin(heap, FALLOW_COLLECT_YOUNG);
	roots_visit_pinned(heap, FALLOW_COLLECT_YOUNG, &tracer->visitor);
	roots_visit(heap, FALLOW_COLLECT_YOUNG, &tracer->visitor);
	scavenge_remembered(tracer);
	dirty_rescan(tracer);
	weak_conclude(tracer, FALLOW_COLLECT_YOUNG);
	scavenge_give_back_room(tracer);
	scavenge_settle(heap);
}
