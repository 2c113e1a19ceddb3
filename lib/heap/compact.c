/* SPDX-License-Identifier: MIT */
/*
 * Compaction. The objects of the chosen tracts are copied, in order, to fresh tracts. One pass over
 * every live object then mends the references, and the emptied tracts are freed. At the heap's limit a
 * full collection does this in rounds, each of which frees the room for the next.
 */
#include "heap/compact.h"

#include "base/settings.h"
#include "heap/events.h"
#include "heap/marks.h"
#include "heap/move.h"
#include "heap/record.h"
#include "heap/roots.h"
#include "heap/shared.h"
#include "heap/sizing.h"
#include "heap/sweep.h"
#include "heap/walk.h"
#include "heap/workers.h"

/* Tracts are sorted by how full they are into this many grades. */
#define GRADES 16
#define GRADES_OLD 8
#define GRADES_FULL 15

#define ROUNDS_FULL 10
#define WORTHWHILE_MIN (2 * MIB)

struct compaction {
	struct fallow_heap *heap;
	enum reach reach;
	struct tract *destination;
	struct tract *grades[GRADES + 1];
	struct workers_job job;
	struct tract *_Atomic next_to_mend;
};

struct compaction_gain {
	size_t live;
	size_t freed;	 /* by evacuating them all */
	size_t stranded; /* in holes too small to allocate from */
};

static bool compact_may_move(const struct tract *tract)
{
	return tract->rules == FALLOW_SPACE_OLD && !tract->is_huge &&
	       tract->pinned_at != tract->heap->epoch;
}

static struct compaction_gain compact_grade(struct compaction *compaction, size_t grades)
{
	struct compaction_gain gain = { 0 };
	size_t size = 0;

	memset(compaction->grades, 0, sizeof(compaction->grades));
	heap_for_each_tract(tract, compaction->heap) {
		const size_t grade = tract->live / (TRACT_SIZE / GRADES);

		if (!compact_may_move(tract) || grade >= grades)
			continue;
		tract->next_to_move = compaction->grades[grade];
		compaction->grades[grade] = tract;
		size += TRACT_SIZE;
		gain.live += tract->live;
		gain.stranded += size_excess(TRACT_SIZE - tract->live, tract->usable);
	}
	gain.freed = size_excess(size, align_up(gain.live, TRACT_SIZE));
	return gain;
}

/* Holes are reused as they are, so an old collection moves objects only if many would not be. */
static bool compact_is_worthwhile(const struct fallow_heap *heap, struct compaction_gain gain)
{
	const size_t needed = heap->sizing.old_threshold + heap->sizing.nursery;
	const size_t room =
		size_excess(size_min(needed, sizing_comfort(heap)), sizing_occupied(heap));

	if (gain.freed < WORTHWHILE_MIN)
		return false;
	return size_max(gain.stranded, size_min(heap->sizing.stranded, gain.freed)) > room / 3 ||
	       (heap->committed / 3 * 2 > needed && gain.freed > heap->committed / 3);
}

static char *compact_take_room(struct compaction *compaction, size_t size)
{
	struct tract *tract = compaction->destination;

	if (!tract || size > TRACT_SIZE - tract->live) {
		tract = tract_acquire(compaction->heap, FALLOW_SPACE_OLD, 0, compaction->reach);
		if (!tract)
			return NULL;
		compaction->destination = tract;
	}
	tract->live += size;
	compaction->heap->spaces[FALLOW_SPACE_OLD].used += size;
	return tract->span.start + tract->live - size;
}

/* Returns false if it ran out of room. */
static bool compact_evacuate(struct compaction *compaction, struct tract *tract)
{
	struct walk walk = walk_marked(tract);

	*tract_fate(tract) = TRACT_MIXED;
	walk_for_each(object, walk) {
		const uintptr_t header = object->header;
		const size_t size = object_size(object, header), needed = move_size(header, size);
		char *room = compact_take_room(compaction, needed);

		if (!room) {
			marks_clear(span_between(tract->span.start, (char *)object));
			return false;
		}
		marks_set_object(atlas_marks(room), move_object(object, header, size, room), needed,
				 false);
		if (relaxed_load(&tract->refers_to_shared))
			shared_note_holder((struct fallow_object *)room);
		events_tell(compaction->heap, moved, object, room, needed);
		compaction->heap->totals.moved_bytes += size;
	}
	tract_clear_marks(tract);
	return true;
}

static ALWAYS_INLINE struct fallow_object *compact_forward(struct fallow_object *object)
{
	if (likely(!tract_fate_is_traced(*atlas_fate(object))) || marks_test(object))
		return object;
	return header_forwarding(object->header);
}

static struct fallow_object *compact_visit(struct fallow_visitor *visitor,
					   struct fallow_object *object, const fallow_value *slot)
{
	(void)visitor;
	(void)slot;
	return compact_forward(object);
}

static ALWAYS_INLINE void compact_mend_slot(const struct tagging *tagging, fallow_value *slot)
{
	struct fallow_object *target = value_object(tagging, *slot);

	if (target && compact_forward(target) != target)
		*slot = value_moved(*slot, target, compact_forward(target));
}

static void compact_mend_tract(struct fallow_visitor *visitor, const struct tract *tract)
{
	const struct tagging tagging = visitor->tagging;
	struct walk walk = walk_marked(tract);

	walk_for_each(object, walk) {
		const struct class *class = object_class(object);

		if (class->is_plain) {
			for_each_slot(slot, (fallow_value *)object, class->fixed.strong)
				compact_mend_slot(&tagging, slot);
		} else {
			visit_object(visitor, object);
		}
	}
}

static void compact_mend_tracts(struct workers_job *job, size_t index)
{
	struct compaction *compaction = container_of(job, struct compaction, job);
	struct fallow_visitor visitor = { .heap = compaction->heap,
					  .tagging = compaction->heap->tagging,
					  .strong = compact_visit };
	struct tract *tract = relaxed_load(&compaction->next_to_mend);

	(void)index;
	while (tract) {
		if (!atomic_compare_exchange_weak(&compaction->next_to_mend, &tract,
						  heap_tract_after(compaction->heap, &tract->link)))
			continue;
		if (tract->rules != FALLOW_SPACE_READ_ONLY)
			compact_mend_tract(&visitor, tract);
		tract = relaxed_load(&compaction->next_to_mend);
	}
}

static void compact_mend(struct compaction *compaction, size_t threads)
{
	struct fallow_heap *heap = compaction->heap;
	struct fallow_visitor visitor = { .heap = heap,
					  .tagging = heap->tagging,
					  .strong = compact_visit };

	roots_visit(heap, FALLOW_COLLECT_FULL, &visitor);
	shared_visit_holders(heap, &visitor, NULL);
	heap_for_each_user(user, heap)
		ref_globals_visit(&user->weak_globals, REF_EXTENT_ALL, visit_reference, &visitor);
	records_visit_waiting(heap, &visitor);
	relaxed_store(&compaction->next_to_mend, heap_tract_after(heap, &heap->tracts));
	workers_run(&compaction->job, threads);
}

/* Returns whether it stopped for lack of room, and made some. */
static bool compact_round(struct compaction *compaction, size_t threads)
{
	struct fallow_heap *heap = compaction->heap;
	const size_t committed = heap->committed;
	bool has_room = true;

	compaction->destination = NULL;
	for (size_t grade = 0; grade <= GRADES && has_room; grade++) {
		for (struct tract *tract = compaction->grades[grade]; tract && has_room;
		     tract = tract->next_to_move)
			has_room = compact_evacuate(compaction, tract);
	}
	compact_mend(compaction, threads);
	tracts_settle_all(heap);
	return !has_room && heap->committed < committed;
}

void compact(struct fallow_heap *heap, enum fallow_collection kind, size_t threads)
{
	const bool full = kind == FALLOW_COLLECT_FULL;
	const bool forced = full && settings.stress;
	struct compaction compaction = {
		.heap = heap,
		.reach = full ? REACH_PAST_LIMIT : REACH_PAST_COMFORT,
		.job.run = compact_mend_tracts,
	};

	for (size_t round = 0; round < (full ? ROUNDS_FULL : 1); round++) {
		struct compaction_gain gain = compact_grade(&compaction, forced ? GRADES + 1 :
									 full	? GRADES_FULL :
										  GRADES_OLD);

		if (full ? !gain.freed && !forced : !compact_is_worthwhile(heap, gain))
			break;
		if (!compact_round(&compaction, threads))
			break;
	}
}
