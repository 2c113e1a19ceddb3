/* SPDX-License-Identifier: MIT */
/* What surrounds the cycles of a collection. */
#include "heap/collectors/collect.h"

#include "base/probe.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "heap/collectors/concurrent.h"
#include "heap/collectors/schedule.h"
#include "heap/collectors/trace.h"
#include "heap/collectors/tracers.h"
#include "heap/events.h"
#include "heap/mutators/stop.h"
#include "heap/roots/dirty.h"
#include "heap/roots/holders.h"
#include "heap/roots/records.h"
#include "heap/roots/roots.h"
#include "heap/spaces/code.h"
#include "heap/spaces/read-only.h"
#include "heap/spaces/restored.h"
#include "heap/verify.h"
#include "region/purge.h"

/* Under FALLOW_STRESS a cycle on one thread goes in slices of this much work, so that their ends are tested. */
#define STRESS_SLICE 256

/* Takes the heap's requests, and deepens @kind to them. */
static enum fallow_collection collect_deepen(struct fallow_heap *heap, enum fallow_collection kind)
{
	const unsigned int requests =
		atomic_fetch_and(&heap->mutators.requests, ~(unsigned int)REQUEST_KINDS);

	return (enum fallow_collection)size_log2((requests & REQUEST_KINDS) | 1U << kind);
}

/* An old cycle leaves young objects where they are. That may be the wrong node, or a block too many. */
static bool collect_is_young_first(const struct fallow_heap *heap)
{
	return !block_may_be_promoted(heap) || heap_is_small(heap);
}

/* Deepens @outcome's kind to what is possible. */
static void collect_choose(struct fallow_heap *heap, struct gc_outcome *outcome)
{
	/* No block may be released once its pages have been listed. */
	if (outcome->kind != FALLOW_COLLECT_YOUNG && heap->collectors.phase > FALLOW_PHASE_MARKING)
		concurrent_sweep_rest(heap);
	if (heap->kind.tracks_writes)
		outcome->fixed_cost += dirty_gather(
			heap, collect_is_young_first(heap) ? FALLOW_COLLECT_YOUNG : outcome->kind);
	if (outcome->kind == FALLOW_COLLECT_YOUNG && heap->roots.remembered.is_incomplete)
		outcome->kind = FALLOW_COLLECT_OLD;
}

void collect_begin_cycle(struct fallow_heap *heap, enum fallow_collection kind)
{
	heap_assert_stopped(heap);
	heap->spaces.epoch++;
	tracers_provide(heap);
	if (kind != FALLOW_COLLECT_YOUNG)
		read_only_begin_marking(heap);
	if (kind != FALLOW_COLLECT_YOUNG && heap->options.shared_heap)
		holders_drop_list(heap);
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
	remembered_clear(&heap->roots.remembered);
	roots_forget_young(heap);
	holders_forget_young(heap);
	if (heap->collectors.cycle.kind != FALLOW_COLLECT_YOUNG)
		read_only_end_marking(heap);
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

/* Listeners and probes hear of whatever frees or moves old objects as of an old collection that follows at once. */
static enum fallow_collection collect_concurrently(struct fallow_heap *heap,
						   struct gc_outcome *outcome)
{
	const uint64_t began_at = clock_now();
	const bool has_old_work = concurrent_advance(heap, outcome->started_at);

	if (has_old_work) {
		events_tell(heap, collection_ended, FALLOW_COLLECT_YOUNG);
		PROBE3(collection_end, heap, (int)FALLOW_COLLECT_YOUNG,
		       clock_now() - outcome->started_at);
		events_tell(heap, pause_began);
		PROBE2(collection_begin, heap, (int)FALLOW_COLLECT_OLD);
		events_tell(heap, collection_began, FALLOW_COLLECT_OLD);
		concurrent_do_old_work(heap);
	}
	outcome->marking = clock_now() - began_at;
	return has_old_work ? FALLOW_COLLECT_OLD : FALLOW_COLLECT_YOUNG;
}

/* Setting the threads going again costs about as much as the @wait for them to stop. */
static void collect_one(struct fallow_heap *heap, enum fallow_collection kind, uint64_t started_at,
			uint64_t wait)
{
	struct gc_outcome outcome = { .kind = kind,
				      .started_at = started_at,
				      .wait = wait,
				      .fixed_cost = 2 * wait,
				      .remembered = remembered_count(&heap->roots.remembered),
				      .occupied_before = spaces_occupied(&heap->spaces) };

	for (const struct gc_block *block = heap->spaces.nursery; block; block = block->next)
		outcome.occupied_before -= block->is_in_huge_space ? block->live : 0;
	if (settings.verify) {
		const uint64_t before = clock_now();

		verify_heap(heap);
		outcome.started_at += clock_now() - before;
	}
	collect_choose(heap, &outcome);
	PROBE2(collection_begin, heap, (int)outcome.kind);
	events_tell(heap, collection_began, outcome.kind);
	if (outcome.kind != FALLOW_COLLECT_YOUNG)
		concurrent_end(heap);
	if (outcome.kind != FALLOW_COLLECT_YOUNG && heap->spaces.nursery &&
	    !heap->roots.remembered.is_incomplete && collect_is_young_first(heap))
		collect_run_cycle(heap, FALLOW_COLLECT_YOUNG);
	collect_run_cycle(heap, outcome.kind);
	outcome.occupied = spaces_occupied(&heap->spaces);
	kind = outcome.kind == FALLOW_COLLECT_YOUNG ? collect_concurrently(heap, &outcome) :
						      outcome.kind;
	if (heap->kind.tracks_writes)
		dirty_arm(heap);
	code_publish_moves(heap);
	events_tell(heap, collection_ended, kind);
	outcome.pause = clock_now() - outcome.started_at;
	outcome.fixed_cost += heap->collectors.holders_cost;
	PROBE3(collection_end, heap, (int)kind, outcome.pause);
	schedule_next(heap, &outcome);
	tracers_withdraw(heap);
	if (settings.verify)
		verify_heap(heap);
}

/* Collecting a local heap is what tells which of its blocks refer to the shared one. */
static void collect_local(struct fallow_heap *local, bool is_full)
{
	const struct dead_records *dead = &local->records.dead;
	const struct remembered *set = &local->roots.remembered;

	if (is_full || local->spaces.nursery || set->objects.count || set->is_incomplete ||
	    !local->kind.barrier_flag) {
		events_tell(local, pause_began);
		collect_one(local,
			    collect_deepen(local, is_full || local->collectors.old_is_due ?
							  FALLOW_COLLECT_OLD :
							  FALLOW_COLLECT_YOUNG),
			    clock_now(), 0);
		if (dead->finalizers || dead->natives || dead->classes)
			local->mutators.requests |= REQUEST_DISPOSE;
	}
	/* It may be idle for good. */
	block_drop_spares(local);
}

void collect_while_stopped(struct fallow_heap *heap, enum fallow_collection kind)
{
	const uint64_t started_at = heap->mutators.pause_began_at;
	const uint64_t wait = heap->kind.has_many_threads ? clock_now() - started_at : 0;

	fork_notice();
	if (settings.verify && heap->mutators.first_local)
		verify_heap(heap);
	kind = collect_deepen(heap, kind);
	if (kind != FALLOW_COLLECT_YOUNG || heap->roots.remembered.is_incomplete) {
		heap_for_each_local(local, heap)
			collect_local(local, kind == FALLOW_COLLECT_FULL);
	}
	collect_one(heap, kind, started_at, wait);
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
	if (stop_is_forbidden(thread) || !stop_begin_pause(thread, collections))
		return;
	collect_while_stopped(thread->heap, kind);
	collect_finish(thread);
}

static bool collect_stopped_for_room(struct fallow_heap *heap, enum fallow_collection kind)
{
	const struct schedule_mark before = schedule_mark(heap);

	collect_while_stopped(heap, kind);
	return schedule_judge_thrashing(heap, before);
}

bool collect_for_room(struct thread *thread, enum fallow_collection kind)
{
	struct fallow_heap *heap = thread->heap;
	bool is_thrashing;

	if (stop_is_forbidden(thread) ||
	    !stop_begin_pause(thread, gc_pacer_collections(&heap->pacer)))
		return false;
	is_thrashing = collect_stopped_for_room(heap, kind);
	collect_finish(thread);
	return is_thrashing;
}

bool collect_fully_for_room(struct fallow_heap *heap)
{
	return collect_stopped_for_room(heap, FALLOW_COLLECT_FULL);
}

void collect_if_requested(struct thread *thread)
{
	const struct fallow_heap *heap = thread->heap;

	if (relaxed_load(&heap->mutators.requests) & REQUEST_KINDS)
		collect(thread,
			heap->collectors.old_is_due && heap->kind.has_many_threads ?
				FALLOW_COLLECT_OLD :
				FALLOW_COLLECT_YOUNG,
			gc_pacer_collections(&heap->pacer));
}
