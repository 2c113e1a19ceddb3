/* SPDX-License-Identifier: MIT */
/* A slice moves some blocks, updates the slots that are listed for them, and then all the roots. */
#include "heap/collectors/evacuate.h"

#include "base/settings.h"
#include "heap/collectors/compact.h"
#include "heap/collectors/runway.h"
#include "heap/roots/holders.h"
#include "heap/roots/pinned.h"
#include "heap/roots/roots.h"
#include "heap/spaces/block.h"
#include "heap/spaces/candidates.h"
#include "heap/spaces/limits.h"
#include "heap/spaces/walk.h"

/* The emptied blocks are not freed until the sweep, so one cycle moves at most this share of the room. */
#define ROOM_SHARE 4

#define SLOTS_PREFETCHED 8

/* Visits the copies, whose slots are on no list yet. */
struct copy_visitor {
	struct fallow_visitor visitor;
	const struct fallow_object *holder;
};

void evacuate_choose(struct fallow_heap *heap)
{
	const struct compaction_gain *gain = &heap->collectors.lazy.gain;
	const struct candidates *candidates = &heap->spaces.candidates;
	const size_t room = runway_room(heap);
	size_t live = 0;

	if (!gain->size || !candidates_open(heap))
		return;
	heap->collectors.evacuation = (struct evacuation){ 0 };
	for (size_t grade = 0; grade <= COMPACT_GRADES; grade++) {
		for (struct gc_block *block = gain->grades[grade];
		     block && live <= room / ROOM_SHARE && candidates->count < CANDIDATES_MAX;
		     block = block->next_to_move) {
			live += block->live;
			candidates_add(heap, block);
		}
	}
}

static struct fallow_object *evacuate_visit_copy(struct fallow_visitor *visitor,
						 struct fallow_object *object,
						 const fallow_value *slot)
{
	const struct copy_visitor *copy = container_of(visitor, struct copy_visitor, visitor);
	struct fallow_object *now = compact_forward(object);
	const size_t number = candidates_find(&visitor->heap->spaces, now);

	if (number)
		candidates_list(&visitor->heap->spaces.candidates,
				candidates_referrer(number, copy->holder, slot));
	return now;
}

/* Visits a destination's objects from the offset @from. */
static void evacuate_visit_copies(struct gc_block *block, size_t from)
{
	struct fallow_heap *heap = heap_of_block(block);
	struct copy_visitor copy = { { .heap = heap,
				       .tagging = heap->tagging,
				       .strong = evacuate_visit_copy,
				       .pointer = compact_visit_pointer },
				     NULL };
	struct walk walk = walk_bitmap(block, GC_ALLOCATED);

	walk.at = walk.row_end = block->span.start + from;
	for (struct fallow_object *object; (copy.holder = object = walk_next(&walk));)
		visit_object(&copy.visitor, object);
}

/* A slot may be a dead object's, and so refer to another that has not moved. */
static void evacuate_update_referrers(const struct tagging *tagging,
				      const struct candidate *candidate)
{
	const struct vector *slots = &candidate->referrers;

	for (size_t i = 0; i < slots->count; i++) {
		fallow_value *slot = (fallow_value *)slots->words[i];
		const struct fallow_object *object = value_object(tagging, *slot);

		if (i + SLOTS_PREFETCHED < slots->count)
			__builtin_prefetch((void *)slots->words[i + SLOTS_PREFETCHED], 1);
		if (span_contains(candidate->block->span, object) &&
		    (object->header & HEADER_FORWARDED))
			*slot = value_moved(*slot, object, header_forwarding(object->header));
	}
}

static void evacuate_block(struct fallow_heap *heap, struct candidate *candidate)
{
	struct evacuation *evacuation = &heap->collectors.evacuation;
	struct gc_block *const first = evacuation->destination, *const block = candidate->block;
	const size_t from = first ? first->live : 0;
	const struct list *const last_block = heap->blocks.all.previous;

	block_drop_dead(block);
	evacuation->moved +=
		compact_evacuate(block, &evacuation->destination, URGENCY_PAST_SOFT_LIMIT);
	evacuate_update_referrers(&heap->tagging, candidate);
	candidates_withdraw(candidate);
	if (first)
		evacuate_visit_copies(first, from);
	for (struct gc_block *added = gc_block_after(&heap->blocks, last_block); added;
	     added = gc_block_after(&heap->blocks, &added->link))
		evacuate_visit_copies(added, 0);
}

static size_t evacuate_free(const struct fallow_heap *heap)
{
	return size_excess(limits_soft(heap), heap->blocks.committed);
}

bool evacuate_slice(struct fallow_heap *heap, uint64_t deadline)
{
	struct evacuation *evacuation = &heap->collectors.evacuation;
	const struct candidates *candidates = &heap->spaces.candidates;
	const size_t first = evacuation->done;

	if (!first)
		evacuation->free_before = evacuate_free(heap);
	heap->spaces.epoch++;
	pinned_find(heap, FALLOW_COLLECT_OLD);
	if (heap->options.shared_heap)
		holders_drop_list(heap);
	do {
		struct candidate *candidate = &candidates->all[evacuation->done++];

		if (!candidate->is_withdrawn && candidate->block->pinned_at != heap->spaces.epoch)
			evacuate_block(heap, candidate);
		candidates_withdraw(candidate);
	} while (evacuation->done < candidates->count && clock_now() < deadline &&
		 !settings.stress);
	compact_update_roots(heap);
	for (size_t i = first; i < evacuation->done; i++) {
		struct gc_block *block = candidates->all[i].block;

		if (*gc_role_of(block->span.start) != GC_ROLE_NONE)
			block_recount(block);
		*gc_role_of(block->span.start) = GC_ROLE_NONE;
	}
	/* Half of it is left for what is promoted during the sweep. */
	evacuation->is_behind =
		2 * size_excess(evacuation->free_before, evacuate_free(heap)) * candidates->count >
		evacuation->free_before * evacuation->done;
	return evacuation->done < candidates->count;
}

void evacuate_end(struct fallow_heap *heap)
{
	struct evacuation *evacuation = &heap->collectors.evacuation;

	evacuation->has_failed = evacuation->moved < (heap->spaces.candidates.count + 1) / 2;
	candidates_close(&heap->spaces.candidates);
}
