/* SPDX-License-Identifier: MIT */
/*
 * Lazy sweeping. A fresh tract is a single hole.
 *
 * Young objects have no marks. They lie in a row from the start of each hole that was handed out,
 * and a word of zeros ends the row if the hole does not.
 */
#include "heap/sweep.h"

#include "heap/marks.h"

#define OLD_HOLE_MIN 16
#define TRIES_BEFORE_GROWING 4

static void sweep_end_row(struct sweeper *sweeper)
{
	if (sweeper->hole.size)
		*(uintptr_t *)sweeper->hole.start = 0;
}

static bool sweep_next_hole(struct sweeper *sweeper, const struct sweep_request *request)
{
	const bool young = request->space == FALLOW_SPACE_YOUNG;
	char *const end = span_end(sweeper->tract->span);

	while (sweeper->hole.size < request->least) {
		char *at = span_end(sweeper->hole);

		if (young) {
			sweep_end_row(sweeper);
			sweeper->tract->swept = at;
		}
		do {
			char *start = marks_find(span_between(at, end), false);

			if (start == end)
				return false;
			at = marks_find(span_between(start, end), true);
			sweeper->hole = span_between(start, at);
		} while (sweeper->hole.size < (young ? SWEEP_YOUNG_HOLE_MIN : OLD_HOLE_MIN));
	}
	return true;
}

static bool sweep_has_hole(const struct tract *tract, size_t size)
{
	char *const end = span_end(tract->span);

	for (char *at = tract->span.start; at < end;) {
		char *start = marks_find(span_between(at, end), false);

		at = marks_find(span_between(start, end), true);
		if ((size_t)(at - start) >= size)
			return true;
	}
	return false;
}

/* Takes the first of the next @tries tracts that has a hole of @size. */
static struct tract *sweep_dequeue(struct tract **queue, size_t size, size_t tries)
{
	for (struct tract *tract; tries-- && (tract = *queue); queue = &tract->next) {
		if (size <= OLD_HOLE_MIN || sweep_has_hole(tract, size)) {
			*queue = tract->next;
			return tract;
		}
	}
	return NULL;
}

/*
 * Old objects fill the fullest tracts first. Young ones take those that are mostly holes, and the
 * others only when the heap may not grow, as does an object that few holes would fit. Where
 * writes are tracked, every old page that young ones fill is a fault, so they prefer a fresh tract.
 */
static struct tract *sweep_next_tract(struct fallow_heap *heap, const struct sweep_request *request,
				      bool *fresh)
{
	const bool young = request->space == FALLOW_SPACE_YOUNG;
	struct heap_space *space = &heap->spaces[young ? FALLOW_SPACE_OLD : request->space];
	const size_t least = size_max(request->least, young ? SWEEP_YOUNG_HOLE_MIN : 0);
	const size_t tries = request->reach == REACH_COMFORT ? TRIES_BEFORE_GROWING : SIZE_MAX;
	struct tract *tract = NULL;

	if (!young && least <= SWEEP_SMALL_MAX)
		tract = sweep_dequeue(&space->holed, least, TRIES_BEFORE_GROWING);
	if (!tract && least <= TRACT_SIZE / 16 &&
	    (!young || (tracts_may_be_promoted(heap) && !heap->tracker.is_open)))
		tract = sweep_dequeue(&space->sparse, least, TRIES_BEFORE_GROWING);
	*fresh = !tract;
	if (!tract)
		tract = tract_acquire(heap, request->space, 0, request->reach);
	if (tract)
		return tract;
	*fresh = false;
	tract = sweep_dequeue(&space->sparse, least, tries);
	return tract ? tract : sweep_dequeue(&space->holed, least, tries);
}

static void sweep_enter(struct fallow_heap *heap, struct sweeper *sweeper, struct tract *tract,
			enum fallow_space space, bool fresh)
{
	*sweeper = (struct sweeper){
		.tract = tract,
		.hole = { tract->span.start, fresh ? TRACT_SIZE : 0 },
		.zeroed = fresh && tract->region->zeroed,
	};
	if (space != FALLOW_SPACE_YOUNG)
		return;
	*tract_fate(tract) = fresh ? TRACT_COPY : TRACT_MARK;
	tract->swept = tract->span.start;
	tract->next = heap->nursery;
	heap->nursery = tract;
}

struct span sweep_take(struct fallow_heap *heap, struct sweeper *sweeper,
		       const struct sweep_request *request)
{
	struct span taken;

	while (!sweeper->tract || !sweep_next_hole(sweeper, request)) {
		bool fresh;
		struct tract *tract = sweep_next_tract(heap, request, &fresh);

		sweeper->tract = NULL;
		if (!tract)
			return (struct span){ 0 };
		sweep_enter(heap, sweeper, tract, request->space, fresh);
	}
	taken = (struct span){ sweeper->hole.start, size_min(sweeper->hole.size, request->most) };
	sweeper->hole = span_between(span_end(taken), span_end(sweeper->hole));
	heap->spaces[request->space].used += taken.size;
	if (request->space != FALLOW_SPACE_YOUNG)
		sweeper->tract->live += taken.size;
	return taken;
}

void sweep_give_back(struct fallow_heap *heap, struct sweeper *sweeper, enum fallow_space space,
		     struct span rest)
{
	if (sweeper->tract && span_end(rest) == sweeper->hole.start &&
	    tract_of(rest.start) == sweeper->tract)
		sweeper->hole = span_between(rest.start, span_end(sweeper->hole));
	heap->spaces[space].used -= rest.size;
	if (space != FALLOW_SPACE_YOUNG)
		tract_of(rest.start)->live -= rest.size;
}

static void sweep_pause_one(struct sweeper *sweeper)
{
	if (!sweeper->tract)
		return;
	sweep_end_row(sweeper);
	sweeper->tract->swept = sweeper->hole.start;
}

void sweep_pause(struct fallow_heap *heap)
{
	sweep_pause_one(&heap->spaces[FALLOW_SPACE_YOUNG].small);
	sweep_pause_one(&heap->spaces[FALLOW_SPACE_YOUNG].medium);
}

void sweep_forget(struct heap_space *space)
{
	space->small.tract = space->medium.tract = NULL;
	space->sparse = space->holed = NULL;
}
