// SPDX-License-Identifier: MIT
/*
 * Collections are young ones until the old spaces have used up their headroom. But where most young objects
 * survive only to die in the old spaces, as in a queue or a cache, young collections trace them in vain. They
 * then rest, for more old collections each time.
 */
#include "heap/collectors/schedule.h"

#include "heap/collectors/runway.h"
#include "heap/spaces/block.h"
#include "heap/spaces/code.h"
#include "heap/spaces/limits.h"

#define CRAMPED_SHARE 8
#define REST_LEAST 2
#define REST_MOST 32

/* Old objects may die while nothing is promoted. They are looked for after this many times their size in allocation. */
#define STALE_TIMES 256
#define STALE_LEAST (16 * MIB)

/* An old collection is starved if less than this share of the live data was allocated since the last. */
#define STARVED_SHARE 32
#define STARVED_TO_THRASH 5

/* The budget is not spent, so it is a block that was refused. */
static bool schedule_lacks_room(const struct fallow_heap *heap, size_t size)
{
	return limits_allow_allocation(heap, FALLOW_SPACE_OLD, size, URGENCY_SOFT_LIMIT);
}

bool schedule_is_cramped(const struct fallow_heap *heap, size_t size)
{
	return schedule_lacks_room(heap, size) &&
	       heap->spaces.of[FALLOW_SPACE_YOUNG].used <
		       size_excess(limits_soft(heap), heap->pacer.live) / CRAMPED_SHARE;
}

static bool schedule_is_concurrent(const struct fallow_heap *heap)
{
	return heap->collectors.phase != FALLOW_PHASE_IDLE ||
	       (!heap->collectors.wants_compaction && !code_needs_stop(heap) &&
		runway_is_needed(heap));
}

/* No runway allows for one very large object. Rather than stop, a heap that has no limit grows by it. */
static bool schedule_raise_ceiling(struct fallow_heap *heap, size_t size)
{
	if (heap->options.limit || heap->options.soft_limit || !schedule_is_concurrent(heap) ||
	    size < runway_room(heap) / CRAMPED_SHARE ||
	    heap->pacer.ceiling > heap->pacer.live + 2 * runway_room(heap))
		return false;
	heap->pacer.ceiling += size;
	return true;
}

enum fallow_collection schedule_choose(struct fallow_heap *heap, size_t size)
{
	const size_t used = spaces_occupied(&heap->spaces) - heap->spaces.native_bytes +
			    heap->spaces.of[FALLOW_SPACE_YOUNG].used;

	heap->collectors.stranded =
		schedule_lacks_room(heap, size) ? size_excess(heap->blocks.committed, used) : 0;
	if (heap->collectors.old_is_due)
		return FALLOW_COLLECT_OLD;
	if (!schedule_is_cramped(heap, size) || schedule_raise_ceiling(heap, size))
		return FALLOW_COLLECT_YOUNG;
	heap->collectors.is_overdue = true;
	return heap->collectors.phase == FALLOW_PHASE_IDLE ? FALLOW_COLLECT_OLD :
							     FALLOW_COLLECT_YOUNG;
}

/* Where young objects belong on another node than old ones, only a young collection can move them there. */
static void schedule_judge_young(struct fallow_heap *heap, size_t live_before)
{
	struct collectors *collectors = &heap->collectors;
	const size_t promoted = collectors->promoted_since_old;

	if (collectors->rest) {
		collectors->rest = runway_is_needed(heap) ? 0 : collectors->rest - 1;
		if (!collectors->rest)
			gc_pacer_reset_nursery(&heap->pacer);
	} else if (!runway_is_needed(heap) && promoted > collectors->spent_since_old / 2 &&
		   heap->pacer.live < live_before + promoted / 2 && promoted >= GC_NURSERY_MIN &&
		   !heap->options.nursery_size && block_may_be_promoted(heap)) {
		collectors->rest = collectors->last_rest =
			size_clamp(2 * collectors->last_rest, REST_LEAST, REST_MOST);
	} else {
		collectors->last_rest = 0;
	}
}

bool schedule_has_nursery(const struct fallow_heap *heap)
{
	return heap_has_young_collections(heap) && !heap->collectors.rest;
}

/* Native memory is under no limit. */
static size_t schedule_live_objects(const struct fallow_heap *heap)
{
	return size_excess(heap->pacer.live, heap->spaces.native_bytes);
}

/* Whether next to nothing has been allocated since the last old collection. */
static bool schedule_is_soon(const struct fallow_heap *heap)
{
	return heap->collectors.spent_since_old + heap->pacer.spent <
	       schedule_live_objects(heap) / STARVED_SHARE;
}

/* @committed is what the heap's blocks would take without the garbage that is known of. */
static void schedule_set_room(struct fallow_heap *heap, const struct gc_outcome *outcome,
			      size_t committed)
{
	struct gc_pacer *pacer = &heap->pacer;
	const size_t headroom =
		gc_pacer_headroom_for_time(pacer, outcome, schedule_has_nursery(heap));

	if (!schedule_is_soon(heap))
		heap->collectors.starved = 0;
	runway_learn(heap, outcome);
	gc_pacer_set_headroom(pacer, outcome->occupied, size_max(headroom, LIMITS_HEADROOM_MIN),
			      heap->blocks.committed);
	gc_pacer_set_ceiling(pacer, committed);
}

static void schedule_after_old(struct fallow_heap *heap, const struct gc_outcome *outcome)
{
	const size_t live_before = heap->pacer.live;

	schedule_set_room(heap, outcome, heap->blocks.committed);
	schedule_judge_young(heap, live_before);
	heap->collectors.spent_since_old = heap->collectors.promoted_since_old = 0;
	heap->collectors.wants_compaction = false;
}

/* The ceiling does not come down until sweeping has freed the blocks. */
void schedule_after_marking(struct fallow_heap *heap, const struct gc_outcome *outcome)
{
	const size_t ceiling = heap->pacer.ceiling;

	schedule_set_room(heap, outcome, outcome->occupied);
	heap->pacer.ceiling = size_max(heap->pacer.ceiling, ceiling);
	gc_pacer_count_concurrent(&heap->pacer, outcome->started_at);
	heap->collectors.spent_since_old = heap->collectors.promoted_since_old = 0;
}

void schedule_after_sweeping(struct fallow_heap *heap)
{
	const struct spaces *spaces = &heap->spaces;
	const size_t stranded = size_excess(heap->blocks.committed,
					    spaces_occupied(spaces) - spaces->native_bytes +
						    spaces->of[FALLOW_SPACE_OLD].queued +
						    spaces->of[FALLOW_SPACE_NON_MOVABLE].queued);

	gc_pacer_set_ceiling(&heap->pacer, heap->pacer.live + stranded);
}

void schedule_make_room_to_compact(struct fallow_heap *heap)
{
	const size_t most = heap->options.soft_limit ?: SIZE_MAX;

	heap->pacer.ceiling = size_max(heap->pacer.ceiling,
				       size_min(heap->blocks.committed + runway_room(heap), most));
	heap->pacer.ceiling =
		size_max(heap->pacer.ceiling, heap->blocks.committed + 2 * GC_NURSERY_MIN);
}

static bool schedule_is_stale(const struct fallow_heap *heap, size_t occupied)
{
	return heap->pacer.ceiling != SIZE_MAX && occupied >= STALE_LEAST &&
	       heap->collectors.spent_since_old / STALE_TIMES >
		       size_max(occupied, heap->options.initial_size);
}

bool schedule_wants_concurrent(const struct fallow_heap *heap)
{
	return schedule_is_concurrent(heap) &&
	       (runway_is_due(heap) || schedule_is_stale(heap, spaces_occupied(&heap->spaces)));
}

static bool schedule_needs_stop(const struct fallow_heap *heap, size_t occupied)
{
	if (heap->collectors.rest || heap->collectors.wants_compaction ||
	    limits_old_is_over(heap, 0))
		return true;
	return !schedule_is_concurrent(heap) &&
	       (occupied > heap->pacer.live + heap->pacer.headroom ||
		schedule_is_stale(heap, occupied));
}

void schedule_next(struct fallow_heap *heap, const struct gc_outcome *outcome)
{
	struct collectors *collectors = &heap->collectors;
	struct gc_pacer *pacer = &heap->pacer;

	if (outcome->kind == FALLOW_COLLECT_YOUNG) {
		collectors->spent_since_old += pacer->spent;
		collectors->promoted_since_old +=
			size_excess(outcome->occupied, outcome->occupied_before);
	} else {
		schedule_after_old(heap, outcome);
	}
	gc_pacer_set_budget(pacer, outcome, schedule_has_nursery(heap));
	gc_pacer_count(pacer, outcome);
	limits_end_overshoot(heap);
	collectors->old_is_due = schedule_needs_stop(heap, spaces_occupied(&heap->spaces));
	collectors->stranded = 0;
	for (enum fallow_collection kind = 0; kind <= outcome->kind; kind++)
		collectors->allocated_at_last[kind] = spaces_allocated_bytes(&heap->spaces);
}

struct schedule_mark schedule_mark(const struct fallow_heap *heap)
{
	const struct gc_pacer *pacer = &heap->pacer;

	return (struct schedule_mark){ pacer->collections[FALLOW_COLLECT_YOUNG],
				       schedule_live_objects(heap), schedule_is_soon(heap),
				       pacer->cgroup_has_refused };
}

/* A collection that finds much of the live data gone is never starved, however soon it has come. */
bool schedule_judge_thrashing(struct fallow_heap *heap, struct schedule_mark before)
{
	const struct gc_pacer *pacer = &heap->pacer;
	const size_t live = schedule_live_objects(heap);
	const bool is_near_limit =
		before.cgroup_has_refused || live > pacer->limit - pacer->limit / CRAMPED_SHARE;

	if (pacer->collections[FALLOW_COLLECT_YOUNG] != before.young_collections)
		return false;
	if (before.is_soon && is_near_limit && live > before.live - before.live / STARVED_SHARE)
		return ++heap->collectors.starved >= STARVED_TO_THRASH;
	heap->collectors.starved = 0;
	return false;
}
