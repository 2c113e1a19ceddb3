/* SPDX-License-Identifier: MIT */
/* What surrounds the cycles of a collection. */
#include "heap/collectors/collect.h"

#include "base/probe.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "heap/collectors/trace.h"
#include "heap/events.h"
#include "heap/mutators/stop.h"
#include "heap/roots/dirty.h"
#include "heap/roots/records.h"
#include "heap/spaces/code.h"
#include "heap/spaces/limits.h"
#include "heap/spaces/restored.h"
#include "heap/verify.h"
#include "region/purge.h"

#define CRAMPED_SHARE 8

/* Under FALLOW_STRESS a cycle on one thread goes in slices of this much work, so that their ends are tested. */
#define STRESS_SLICE 256

enum fallow_collection collect_choose_for(struct fallow_heap *heap, size_t size)
{
	const size_t used = spaces_occupied(&heap->spaces) - heap->spaces.native_bytes +
			    heap->spaces.of[FALLOW_SPACE_YOUNG].used;
	/* The budget is not spent, so it is a block that was refused. */
	const bool lacks_room =
		limits_allow_allocation(heap, FALLOW_SPACE_OLD, size, URGENCY_SOFT_LIMIT);

	heap->collectors.stranded = lacks_room ? size_excess(heap->blocks.committed, used) : 0;
	if (heap->collectors.old_is_due)
		return FALLOW_COLLECT_OLD;
	/* The nursery has shrunk to a small part of the room that an old collection would leave. */
	if (lacks_room &&
	    heap->pacer.spent < size_excess(limits_soft(heap), heap->pacer.live) / CRAMPED_SHARE)
		return FALLOW_COLLECT_OLD;
	return FALLOW_COLLECT_YOUNG;
}

/* Deepens @outcome's kind to what has been requested, and to what is possible. */
static void collect_choose(struct fallow_heap *heap, struct gc_outcome *outcome)
{
	const unsigned int requests =
		atomic_fetch_and(&heap->mutators.requests, ~(unsigned int)REQUEST_KINDS);

	outcome->kind =
		(enum fallow_collection)size_log2((requests & REQUEST_KINDS) | 1U << outcome->kind);
	if (heap->kind.tracks_writes)
		outcome->tracking_cost = dirty_gather(
			heap, block_may_be_promoted(heap) ? outcome->kind : FALLOW_COLLECT_YOUNG);
	if (outcome->kind == FALLOW_COLLECT_YOUNG &&
	    (heap->roots.has_forgotten || heap->kind.first_space != FALLOW_SPACE_YOUNG))
		outcome->kind = FALLOW_COLLECT_OLD;
}

void collect_begin_cycle(struct fallow_heap *heap, enum fallow_collection kind)
{
	heap_assert_stopped(heap);
	heap->spaces.epoch++;
	gc_cycle_begin(&heap->collectors.cycle,
		       kind == FALLOW_COLLECT_YOUNG ? &young_collector : &old_collector, kind,
		       &trace_begin(heap, kind)->gc);
}

/* There are no young objects now, so nothing that led to them is needed. */
void collect_end_cycle(struct fallow_heap *heap)
{
	gc_assert_phase(&heap->collectors.cycle, GC_PHASE_IDLE);
	space_forget_holes(&heap->spaces.of[FALLOW_SPACE_YOUNG]);
	heap->spaces.of[FALLOW_SPACE_YOUNG].used = 0;
	restored_forget_young(heap);
	vector_clear(&heap->roots.remembered);
	vector_clear(&heap->roots.remembered_slots);
	heap->roots.has_forgotten = false;
	heap_for_each_context(context, heap)
		context->has_run = context->is_current;
}

static void collect_run_cycle(struct fallow_heap *heap, enum fallow_collection kind)
{
	struct gc_cycle *cycle = &heap->collectors.cycle;

	heap->collectors.threads = 1;
	for (collect_begin_cycle(heap, kind); cycle->phase != GC_PHASE_IDLE;)
		gc_cycle_advance(cycle, settings.stress && heap->collectors.threads == 1 ?
						STRESS_SLICE :
						GC_UNBOUNDED);
	collect_end_cycle(heap);
}

static void collect_pace(struct fallow_heap *heap, const struct gc_outcome *outcome)
{
	const bool has_nursery = heap_has_young_collections(heap);
	struct gc_pacer *pacer = &heap->pacer;

	if (outcome->kind != FALLOW_COLLECT_YOUNG)
		gc_pacer_set_headroom(
			pacer, outcome->occupied,
			size_max(gc_pacer_headroom_for_time(pacer, outcome, has_nursery),
				 LIMITS_HEADROOM_MIN),
			heap->blocks.committed);
	gc_pacer_set_budget(pacer, outcome, has_nursery);
	gc_pacer_count(pacer, outcome);
	limits_end_overshoot(heap);
	heap->collectors.old_is_due =
		outcome->occupied > pacer->live + pacer->headroom || limits_old_is_over(heap, 0);
	heap->collectors.stranded = 0;
	for (enum fallow_collection kind = 0; kind <= outcome->kind; kind++)
		heap->collectors.allocated_at_last[kind] = spaces_allocated_bytes(&heap->spaces);
}

static void collect_one(struct fallow_heap *heap, enum fallow_collection kind, uint64_t started_at)
{
	struct gc_outcome outcome = { .kind = kind,
				      .started_at = started_at,
				      .occupied_before = spaces_occupied(&heap->spaces) };

	for (const struct gc_block *block = heap->spaces.nursery; block; block = block->next)
		outcome.occupied_before -= block->is_huge ? block->live : 0;
	if (settings.verify) {
		const uint64_t before = clock_now();

		verify_heap(heap);
		outcome.started_at += clock_now() - before;
	}
	collect_choose(heap, &outcome);
	PROBE2(collection_begin, heap, (int)outcome.kind);
	events_tell(heap, collection_began, outcome.kind);
	/* An old cycle leaves young objects where they are, which may be the wrong node. */
	if (outcome.kind != FALLOW_COLLECT_YOUNG && heap->spaces.nursery &&
	    !heap->roots.has_forgotten && !block_may_be_promoted(heap))
		collect_run_cycle(heap, FALLOW_COLLECT_YOUNG);
	collect_run_cycle(heap, outcome.kind);
	if (heap->kind.tracks_writes)
		dirty_arm(heap);
	code_publish_moves(heap);
	events_tell(heap, collection_ended, outcome.kind);
	outcome.pause = clock_now() - outcome.started_at;
	outcome.occupied = spaces_occupied(&heap->spaces);
	PROBE3(collection_end, heap, (int)outcome.kind, outcome.pause);
	collect_pace(heap, &outcome);
	if (settings.verify)
		verify_heap(heap);
}

/* Collecting a local heap is what tells which of its blocks refer to the shared one. */
static void collect_local(struct fallow_heap *local, bool is_full)
{
	const struct dead_records *dead = &local->records.dead;

	if (is_full || local->spaces.nursery || local->roots.remembered.count ||
	    local->roots.has_forgotten || !local->kind.barrier_flag) {
		collect_one(local,
			    is_full || local->collectors.old_is_due ? FALLOW_COLLECT_OLD :
								      FALLOW_COLLECT_YOUNG,
			    clock_now());
		if (dead->finalizers || dead->natives || dead->classes)
			local->mutators.requests |= REQUEST_DISPOSE;
	}
	/* It may be idle for good. */
	block_drop_spares(local);
}

void collect_stopped(struct fallow_heap *heap, enum fallow_collection kind)
{
	const uint64_t started_at = clock_now();
	const bool is_full = kind == FALLOW_COLLECT_FULL ||
			     (relaxed_load(&heap->mutators.requests) & 1U << FALLOW_COLLECT_FULL);

	fork_notice();
	if (settings.verify && heap->mutators.first_local)
		verify_heap(heap);
	heap_for_each_local(local, heap)
		collect_local(local, is_full);
	collect_one(heap, kind, started_at);
}

void collect_finish(struct thread *thread)
{
	const struct dead_records dead = records_take_dead(thread->heap);

	stop_end(thread);
	records_dispose(dead);
	purge_poll(CALLER, true);
}

void collect(struct thread *thread, enum fallow_collection kind, uint64_t collections)
{
	if (stop_is_forbidden(thread) || !stop_begin_unless_collected(thread, collections))
		return;
	collect_stopped(thread->heap, kind);
	collect_finish(thread);
}

void collect_if_requested(struct thread *thread)
{
	if (relaxed_load(&thread->heap->mutators.requests) & REQUEST_KINDS)
		collect(thread, FALLOW_COLLECT_YOUNG, gc_pacer_collections(&thread->heap->pacer));
}
