/* SPDX-License-Identifier: MIT */
/*
 * A fresh block is a single hole. Young objects have no bits in any bitmap. They lie in a row from the
 * start of each hole that was handed out, and a word of zeros ends the row if the hole does not. Where
 * threads share the hole, what one of them leaves of its buffer is a gap in the row.
 */
#include "heap/spaces/sweep.h"

#include <stdlib.h>

#include "heap/objects/padding.h"
#include "heap/spaces/block.h"
#include "numa/policy.h"
#include "numa/topology.h"

#define OLD_HOLE_MIN 16
#define TRIES_BEFORE_GROWING 4

/* If there is no memory for a nursery on each node, they share one. */
void sweep_init(struct fallow_heap *heap)
{
	struct heap_space *young = &heap->spaces.of[FALLOW_SPACE_YOUNG];
	struct sweepers *by_node;
	size_t count = 1;

	for (struct heap_space *space = heap->spaces.of; space < heap->spaces.of + HEAP_SPACE_COUNT;
	     space++) {
		space->sweepers = &space->own;
		space->node_count = 1;
	}
	if (!heap->kind.has_many_threads || !policy_is_active)
		return;
	nodes_for_each(node, &topology.all)
		count = (size_t)node + 1;
	by_node = calloc(count, sizeof(*by_node));
	if (by_node) {
		young->sweepers = by_node;
		young->node_count = count;
	}
}

void sweep_destroy(struct fallow_heap *heap)
{
	struct heap_space *young = &heap->spaces.of[FALLOW_SPACE_YOUNG];

	if (young->sweepers != &young->own)
		free(young->sweepers);
}

struct sweepers *sweep_here(const struct heap_space *space)
{
	if (likely(space->node_count == 1))
		return space->sweepers;
	return &space->sweepers[(size_t)topology_current_node() % space->node_count];
}

static void sweep_end_row(struct sweeper *sweeper)
{
	if (sweeper->hole.size)
		*(uintptr_t *)sweeper->hole.start = 0;
}

static bool sweep_next_hole(struct sweeper *sweeper, const struct sweep_request *request)
{
	const bool young = request->space == FALLOW_SPACE_YOUNG;
	char *const end = span_end(sweeper->block->span);

	while (sweeper->hole.size < request->least) {
		char *at = span_end(sweeper->hole);

		if (young) {
			sweep_end_row(sweeper);
			sweeper->block->swept = at;
		}
		do {
			const struct span hole = gc_bitmap_find_hole(span_between(at, end));

			if (!hole.size)
				return false;
			sweeper->hole = hole;
			at = span_end(hole);
		} while (sweeper->hole.size < (young ? SWEEP_YOUNG_HOLE_MIN : OLD_HOLE_MIN));
	}
	return true;
}

static bool sweep_has_hole(const struct gc_block *block, size_t size)
{
	struct span hole = { block->span.start, 0 };

	do
		hole = gc_bitmap_find_hole(span_between(span_end(hole), span_end(block->span)));
	while (hole.size && hole.size < size);
	return hole.size;
}

/* Takes the first of the next @tries blocks that has a hole of @size. Candidates for evacuation are dropped. */
static struct gc_block *sweep_dequeue(struct heap_space *space, struct gc_block **queue,
				      size_t size, size_t tries)
{
	for (struct gc_block *block; tries && (block = *queue);) {
		const bool is_candidate = relaxed_load(gc_candidate_of(block->span.start));

		if (!is_candidate && size > OLD_HOLE_MIN && !sweep_has_hole(block, size)) {
			queue = &block->next;
			tries--;
			continue;
		}
		*queue = block->next;
		space->queued -= block->usable;
		if (!is_candidate)
			return block;
	}
	return NULL;
}

/*
 * Small old objects fill the fullest blocks first. Young objects take blocks that are mostly holes. Fuller
 * blocks go to young or large objects only when the heap may not grow. Where writes are tracked, each old
 * page that young objects fill is a fault, so they prefer a fresh block. So they do in a small heap, or old objects would need one.
 */
static struct gc_block *sweep_next_block(struct fallow_heap *heap,
					 const struct sweep_request *request, bool *fresh)
{
	const bool young = request->space == FALLOW_SPACE_YOUNG;
	struct heap_space *space = &heap->spaces.of[young ? FALLOW_SPACE_OLD : request->space];
	const size_t least = size_max(request->least, young ? SWEEP_YOUNG_HOLE_MIN : 0);
	const size_t tries =
		request->urgency == URGENCY_SOFT_LIMIT ? TRIES_BEFORE_GROWING : SIZE_MAX;
	bool *lacks_holes = &heap->spaces.of[request->space].lacks_holes;
	const bool is_brief = young && least == SWEEP_YOUNG_HOLE_MIN && tries != SIZE_MAX;
	struct gc_block *block = NULL;

	if (!young && least <= SWEEP_SMALL_MAX)
		block = sweep_dequeue(space, &space->partial, least, TRIES_BEFORE_GROWING);
	if (!block && least <= GC_BLOCK_SIZE / 16 &&
	    (!young || (block_may_be_promoted(heap) && !heap->roots.written.tracker.is_open &&
			!heap_is_small(heap))))
		block = sweep_dequeue(space, &space->sparse, least, TRIES_BEFORE_GROWING);
	*fresh = !block;
	if (!block)
		block = block_acquire(heap, request->space, 0, request->urgency);
	if (block || (is_brief && *lacks_holes))
		return block;
	*fresh = false;
	block = sweep_dequeue(space, &space->sparse, least, tries);
	if (!block)
		block = sweep_dequeue(space, &space->partial, least, tries);
	*lacks_holes |= is_brief && !block;
	return block;
}

struct span sweep_take(struct fallow_heap *heap, struct sweeper *sweeper,
		       const struct sweep_request *request)
{
	struct span taken;

	heap_assert_owned(heap);
	ASSERT(request->least <= request->most &&
	       request->least <= OBJECT_MOVABLE_MAX + WORD + PADDING_MAX);
	while (!sweeper->block || !sweep_next_hole(sweeper, request)) {
		bool fresh;
		struct gc_block *block = sweep_next_block(heap, request, &fresh);

		sweeper->block = NULL;
		if (!block)
			return (struct span){ 0 };
		*sweeper =
			(struct sweeper){ .block = block,
					  .hole = { block->span.start, fresh ? GC_BLOCK_SIZE : 0 },
					  .zeroed = fresh && block->region->zeroed };
		if (request->space == FALLOW_SPACE_YOUNG)
			block_enter_nursery(block, fresh ? GC_YOUNG : GC_MIXED);
	}
	taken = (struct span){ sweeper->hole.start, size_min(sweeper->hole.size, request->most) };
	sweeper->hole = span_between(span_end(taken), span_end(sweeper->hole));
	cohort_mark_room(&heap->spaces, taken);
	heap->spaces.of[request->space].used += taken.size;
	if (request->space != FALLOW_SPACE_YOUNG)
		sweeper->block->live += taken.size;
	if (request->space == FALLOW_SPACE_READ_ONLY)
		sweeper->block->swept = span_end(taken);
	return taken;
}

void sweep_give_back(struct fallow_heap *heap, enum fallow_space space, struct span rest)
{
	struct sweeper *sweeper = &sweep_here(&heap->spaces.of[space])->small;

	heap_assert_owned(heap);
	if (sweeper->block && span_end(rest) == sweeper->hole.start &&
	    gc_block_of(rest.start) == sweeper->block)
		sweeper->hole = span_between(rest.start, span_end(sweeper->hole));
	else if (space == FALLOW_SPACE_YOUNG)
		object_make_gap(rest);
	heap->spaces.of[space].used -= rest.size;
	if (space != FALLOW_SPACE_YOUNG)
		gc_block_of(rest.start)->live -= rest.size;
}

static void sweep_pause_one(struct sweeper *sweeper)
{
	if (!sweeper->block)
		return;
	sweep_end_row(sweeper);
	sweeper->block->swept = sweeper->hole.start;
}

void sweep_pause(struct fallow_heap *heap)
{
	space_for_each_node(sweepers, &heap->spaces.of[FALLOW_SPACE_YOUNG]) {
		sweep_pause_one(&sweepers->small);
		sweep_pause_one(&sweepers->medium);
	}
}
