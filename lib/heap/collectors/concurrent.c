/* SPDX-License-Identifier: MIT */
/* The part of a concurrent cycle that is in pauses. Each such part is a try at ending the marking. */
#include "heap/collectors/concurrent.h"

#include "base/probe.h"
#include "base/settings.h"
#include "heap/collectors/compact.h"
#include "heap/collectors/discover.h"
#include "heap/collectors/evacuate.h"
#include "heap/collectors/lazy.h"
#include "heap/collectors/marking.h"
#include "heap/collectors/retrace.h"
#include "heap/collectors/runway.h"
#include "heap/collectors/schedule.h"
#include "heap/collectors/trace.h"
#include "heap/collectors/tracers.h"
#include "heap/collectors/weak.h"
#include "heap/events.h"
#include "heap/roots/holders.h"
#include "heap/roots/records.h"
#include "heap/roots/roots.h"
#include "heap/spaces/candidates.h"
#include "heap/spaces/code.h"
#include "heap/spaces/read-only.h"

/* A pause works on the cycle until half of the goal has gone, and in any case for this share of it. */
#define LEAST_SHARE 8

/* Nanoseconds, to queue a finalizer and mark its object. */
#define FINALIZER_COST 50

#define RECORDS_AT_ONCE 256
#define BLOCKS_SWEPT_IN_PAUSE 16

static void concurrent_enter(struct fallow_heap *heap, enum fallow_phase phase)
{
	heap->collectors.phase = phase;
	PROBE2(phase_begin, heap, (int)phase);
	events_tell(heap, phase_began, phase);
}

static void concurrent_begin(struct fallow_heap *heap)
{
	struct spaces *spaces = &heap->spaces;

	ASSERT(!spaces->nursery);
	read_only_begin_marking(heap);
	spaces->condemned = spaces->cohort;
	spaces->condemned_at = spaces->epoch;
	spaces->cohort = cohort_other(spaces);
	heap->collectors.has_marked_roots = heap->collectors.is_overdue = false;
	roots_begin_marking(&heap->roots);
	records_begin_marking(&heap->records);
	runway_begin(heap);
	concurrent_enter(heap, FALLOW_PHASE_MARKING);
}

/* Follows a step that cannot be cut short, and that would otherwise leave no time in any pause. */
static uint64_t concurrent_extend_deadline(struct fallow_heap *heap)
{
	struct collectors *collectors = &heap->collectors;

	collectors->deadline =
		size_max(collectors->deadline, clock_now() + heap->pacer.goals.pause / LEAST_SHARE);
	return collectors->deadline;
}

static bool concurrent_mark_from_roots(struct tracer *tracer)
{
	struct fallow_heap *heap = tracer->visitor.heap;

	roots_visit_changing(heap, &tracer->visitor);
	holders_visit_all(heap, &tracer->visitor, NULL);
	code_visit_unproven(heap, &tracer->visitor);
	return marking_drain(tracer, concurrent_extend_deadline(heap));
}

/* Once nearly all is marked: sorts out the records and weak references that the last pause has to look at. */
static bool concurrent_find_doubtful(struct fallow_heap *heap)
{
	while (!records_find_doubtful(heap, RECORDS_AT_ONCE) || !roots_find_doubtful(heap)) {
		if (clock_now() > heap->collectors.deadline)
			return false;
	}
	return true;
}

static bool concurrent_revive(struct tracer *tracer)
{
	struct fallow_heap *heap = tracer->visitor.heap;

	while (!records_revive(&tracer->visitor, settings.stress ? 2 : RECORDS_AT_ONCE)) {
		if (clock_now() > heap->collectors.deadline)
			return false;
	}
	return true;
}

/* The tracer's own lists are to hold the weak slots of the roots as they are now. */
static void concurrent_forget_weak_slots(struct tracer *tracer)
{
	tracer->weak_slots.count = tracer->ephemerons.count = 0;
}

static bool concurrent_scan_roots(struct gc_cycle *cycle, UNUSED size_t budget)
{
	struct tracer *tracer = trace_of(cycle->tracer);
	struct fallow_heap *heap = tracer->visitor.heap;
	struct collectors *collectors = &heap->collectors;

	if (!marking_drain(tracer, collectors->deadline))
		return false;
	if (!collectors->has_marked_roots) {
		if (!roots_visit_unchanged(heap, &tracer->visitor, collectors->deadline) ||
		    !concurrent_mark_from_roots(tracer))
			return false;
		collectors->has_marked_roots = true;
		marking_allow_passes(&collectors->marking);
		if (!marking_drain(tracer, collectors->deadline))
			return false;
	}
	concurrent_forget_weak_slots(tracer);
	return concurrent_find_doubtful(heap) && concurrent_revive(tracer) &&
	       concurrent_mark_from_roots(tracer);
}

/* The marking is held, so nothing else uses the weak list. */
static bool concurrent_mark_from_weak_list(struct gc_cycle *cycle, UNUSED size_t budget)
{
	struct tracer *tracer = trace_of(cycle->tracer);
	struct fallow_heap *heap = tracer->visitor.heap;
	const struct vector *listed = &heap->collectors.marking.found.of[FINDING_WEAK];

	for (size_t i = 0; i < listed->count; i++)
		discover_listed(tracer, listed->words[i]);
	return marking_drain(tracer, concurrent_extend_deadline(heap));
}

static const struct gc_collector concurrent_collector = { {
	[GC_PHASE_ROOTS] = concurrent_scan_roots,
	[GC_PHASE_MARKING] = concurrent_mark_from_weak_list,
	[GC_PHASE_WEAK] = weak_process,
} };

/* Once marking is complete. Returns whether the cycle is to go on, to mark from the finalizers of dead objects. */
static bool concurrent_begin_revival(struct fallow_heap *heap)
{
	const struct revival *revival = &heap->records.revival;
	const uint64_t affordable = settings.stress ? 0 : heap->pacer.goals.pause / LEAST_SHARE;

	if (revival->step != REVIVAL_UNBEGUN || revival->doubtful * FINALIZER_COST <= affordable ||
	    heap->collectors.is_overdue || !weak_cut_off_dead(&heap->collectors.cycle))
		return false;
	records_begin_revival(&heap->records);
	marking_allow_passes(&heap->collectors.marking);
	return true;
}

static bool concurrent_try_to_finish(struct fallow_heap *heap)
{
	struct collectors *collectors = &heap->collectors;
	struct tracer *tracer = trace_begin(heap, FALLOW_COLLECT_OLD);
	struct gc_cycle *cycle = &collectors->cycle;
	enum gc_phase phase;

	heap->spaces.epoch++;

	gc_cycle_begin(cycle, &concurrent_collector, FALLOW_COLLECT_OLD, &tracer->gc);
	do {
		phase = cycle->phase;
		gc_cycle_advance(cycle, GC_UNBOUNDED);
	} while (cycle->phase != phase && cycle->phase != GC_PHASE_WEAK);
	if (cycle->phase == GC_PHASE_WEAK && !concurrent_begin_revival(heap))
		return true;
	marking_accept(tracer);
	concurrent_forget_weak_slots(tracer);
	gc_cycle_abandon(cycle);
	return false;
}

static void concurrent_begin_sweeping(struct fallow_heap *heap)
{
	evacuate_end(heap);
	concurrent_enter(heap, FALLOW_PHASE_SWEEPING);
}

static void concurrent_finish_marking(struct fallow_heap *heap)
{
	struct collectors *collectors = &heap->collectors;
	struct gc_outcome outcome = { .kind = FALLOW_COLLECT_OLD,
				      .started_at = collectors->runway.began_at,
				      .pause = collectors->marking.time,
				      .occupied_before = collectors->runway.occupied };
	bool has_all_referrers;

	if (settings.verify)
		retrace_check_marks(heap);
	gc_cycle_advance(&collectors->cycle, GC_UNBOUNDED);
	has_all_referrers = marking_accept(collectors->tracer);
	outcome.occupied = collectors->marking.marked + heap->spaces.native_bytes +
			   heap->spaces.of[FALLOW_SPACE_READ_ONLY].used;
	marking_end(heap);
	if (heap->options.shared_heap)
		holders_drop_list(heap);
	lazy_begin(heap);
	schedule_after_marking(heap, &outcome);
	if (heap->spaces.candidates.all && has_all_referrers && !collectors->is_overdue)
		concurrent_enter(heap, FALLOW_PHASE_EVACUATING);
	else
		concurrent_begin_sweeping(heap);
}

void concurrent_do_old_work(struct fallow_heap *heap)
{
	if (heap->collectors.phase == FALLOW_PHASE_MARKING)
		concurrent_finish_marking(heap);
	else if (!evacuate_slice(heap, concurrent_extend_deadline(heap)))
		concurrent_begin_sweeping(heap);
}

static void concurrent_abandon_marking(struct fallow_heap *heap)
{
	marking_end(heap);
	records_abandon_marking(heap);
	heap->spaces.condemned = 0;
	gc_for_each_block(block, &heap->blocks) {
		if (!cohort_is_left_behind(&heap->spaces, block))
			continue;
		if (!block->is_huge)
			gc_bitmap_wipe(GC_MARKED, block);
		relaxed_store(&block->is_reached, false);
		cohort_join(&heap->spaces, block);
	}
}

void concurrent_sweep_rest(struct fallow_heap *heap)
{
	candidates_close(&heap->spaces.candidates);
	lazy_sweep(heap, SIZE_MAX);
}

void concurrent_end(struct fallow_heap *heap)
{
	if (heap->collectors.phase == FALLOW_PHASE_MARKING)
		concurrent_abandon_marking(heap);
	concurrent_sweep_rest(heap);
	if (heap->collectors.phase != FALLOW_PHASE_IDLE)
		concurrent_enter(heap, FALLOW_PHASE_IDLE);
	marking_trim(heap);
}

/* A fragmented heap has another cycle at once, to evacuate; or is stopped for that, if the last one could not. */
static void concurrent_finish_sweeping(struct fallow_heap *heap)
{
	struct collectors *collectors = &heap->collectors;

	schedule_after_sweeping(heap);
	concurrent_enter(heap, FALLOW_PHASE_IDLE);
	if (!runway_is_stressed(heap) && !compact_is_worthwhile(heap, &collectors->lazy.gain))
		return;
	schedule_make_room_to_compact(heap);
	if (!runway_is_stressed(heap) &&
	    (collectors->evacuation.has_failed || !runway_is_needed(heap))) {
		collectors->wants_compaction = true;
		return;
	}
	evacuate_choose(heap);
	concurrent_begin(heap);
}

/* Whether this pause is to mark. Otherwise it only hands over what the young collection has found. */
static bool concurrent_needs_pause(const struct fallow_heap *heap)
{
	const struct collectors *collectors = &heap->collectors;

	return collectors->is_overdue || relaxed_load(&collectors->marking.needs_pause) ||
	       relaxed_load(&collectors->marking.has_deferred) || runway_is_behind(heap, 0) ||
	       (!collectors->runway.threads && heap->pacer.spent < heap->pacer.budget / 2);
}

/* Takes what the young collection has found. Returns false if there has been no memory for something. */
static bool concurrent_accept_referrers(struct fallow_heap *heap)
{
	const bool is_complete = marking_accept(heap->collectors.tracer);

	heap->collectors.marking.found.is_incomplete = false;
	return is_complete;
}

bool concurrent_advance(struct fallow_heap *heap, uint64_t started_at)
{
	struct collectors *collectors = &heap->collectors;
	bool marks = true;

	heap_assert_stopped(heap);
	if (collectors->phase == FALLOW_PHASE_IDLE &&
	    !(schedule_wants_concurrent(heap) && tracers_give_own(heap)))
		return false;
	collectors->deadline = started_at + heap->pacer.goals.pause / 2;
	switch (collectors->phase) {
	case FALLOW_PHASE_IDLE:
		concurrent_begin(heap);
		break;
	case FALLOW_PHASE_MARKING:
		runway_update(heap);
		marks = concurrent_needs_pause(heap);
		if (!marking_accept(collectors->tracer))
			concurrent_end(heap);
		else if (collectors->is_overdue)
			collectors->deadline = NEVER;
		break;
	case FALLOW_PHASE_EVACUATING:
		if (concurrent_accept_referrers(heap) && !collectors->is_overdue)
			return true;
		concurrent_begin_sweeping(heap);
		break;
	case FALLOW_PHASE_SWEEPING:
		if (!lazy_sweep(heap, settings.stress ? 1 : BLOCKS_SWEPT_IN_PAUSE))
			concurrent_finish_sweeping(heap);
		break;
	}
	if (collectors->phase != FALLOW_PHASE_MARKING)
		return false;
	concurrent_extend_deadline(heap);
	if (marks && concurrent_try_to_finish(heap))
		return true;
	marking_resume(heap);
	return false;
}
