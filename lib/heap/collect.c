/* SPDX-License-Identifier: MIT */
/* What every collection does, and the marking of an old one. */
#include "heap/collect.h"

#include "base/kernel/clock.h"
#include "base/probe.h"
#include "base/settings.h"
#include "base/threads/fork.h"
#include "heap/code.h"
#include "heap/compact.h"
#include "heap/dirty.h"
#include "heap/events.h"
#include "heap/record.h"
#include "heap/restored.h"
#include "heap/roots.h"
#include "heap/scavenge.h"
#include "heap/shared.h"
#include "heap/sharing.h"
#include "heap/sizing.h"
#include "heap/spares.h"
#include "heap/stop.h"
#include "heap/sweep.h"
#include "heap/verify.h"
#include "heap/weak.h"
#include "profile/timeline.h"
#include "region/purge.h"

/* A thread is worth waking for about this much of a heap. */
#define BYTES_PER_MARKER (2 * MIB)

static void collect_keep_stack_short(struct fallow_visitor *visitor)
{
	struct tracer *tracer = container_of(visitor, struct tracer, visitor);

	if (tracer->top - tracer->stack > TRACE_STACK_ENTRIES / 2)
		sharing_drain(tracer);
}

static void collect_old(struct fallow_heap *heap, enum fallow_collection kind)
{
	const size_t expected =
		heap->options.is_shared ? 2 * heap->sizing.old_after_last : heap->committed;
	struct tracer *tracer = heap->tracer;

	roots_pin(heap, kind);
	heap->nursery = NULL;
	heap_for_each_tract(tract, heap) {
		if (tract->rules == FALLOW_SPACE_READ_ONLY)
			continue;
		if (*tract_fate(tract) != TRACT_COPY)
			tract_clear_marks(tract);
		*tract_fate(tract) = TRACT_MARK;
		relaxed_store(&tract->refers_to_shared, false);
	}
	trace_begin(tracer, heap, TRACE_MARKING);
	tracer->threads =
		workers_available(heap->options.mark_threads,
				  size_max(expected, heap->committed / 32) / BYTES_PER_MARKER + 1);
	roots_visit_pinned(heap, kind, &tracer->visitor);
	roots_visit(heap, kind, &tracer->visitor);
	shared_visit_holders(heap, &tracer->visitor, collect_keep_stack_short);
	sharing_drain(tracer);
	weak_conclude(tracer, kind);
	tracts_settle_all(heap);
	spares_drop(heap);
	compact(heap, kind, tracer->threads);
}

static enum fallow_collection collect_choose(struct fallow_heap *heap, enum fallow_collection kind)
{
	const unsigned int requests =
		atomic_fetch_and(&heap->requests, ~(unsigned int)REQUEST_KINDS);

	kind = (enum fallow_collection)size_log2((requests & REQUEST_KINDS) | 1U << kind);
	if (heap->options.barrier_free)
		dirty_gather(heap, tracts_may_be_promoted(heap) ? kind : FALLOW_COLLECT_YOUNG);
	if (kind == FALLOW_COLLECT_YOUNG && (heap->has_forgotten || heap->options.is_shared))
		return FALLOW_COLLECT_OLD;
	return kind;
}

static void collect_forget_young(struct fallow_heap *heap)
{
	struct list *link;

	sweep_forget(&heap->spaces[FALLOW_SPACE_YOUNG]);
	heap->spaces[FALLOW_SPACE_YOUNG].used = 0;
	restored_forget_young(heap);
	vector_clear(&heap->remembered);
	vector_clear(&heap->remembered_slots);
	heap->has_forgotten = false;
	list_for_each(link, &heap->contexts) {
		struct fallow_context *context = container_of(link, struct fallow_context, link);

		context->has_run = context->is_current;
	}
}

void collect_count(struct fallow_heap *heap, const struct collection_outcome *outcome)
{
	struct fallow_heap_stats *totals = &heap->totals;

	totals->young_collections += outcome->kind == FALLOW_COLLECT_YOUNG;
	totals->old_collections += outcome->kind == FALLOW_COLLECT_OLD;
	totals->full_collections += outcome->kind == FALLOW_COLLECT_FULL;
	totals->pause_ns += outcome->pause;
	totals->longest_pause_ns = size_max(totals->longest_pause_ns, outcome->pause);
	counter_add(COUNTER_YOUNG_COLLECTIONS + outcome->kind, 1);
	counter_add(COUNTER_PAUSE_NS, outcome->pause);
	counter_raise(COUNTER_LONGEST_PAUSE_NS, outcome->pause);
	timeline_poll();
	for (enum fallow_collection kind = 0; kind <= outcome->kind; kind++)
		heap->sizing.allocated_at_last[kind] = heap_allocated_bytes(heap);
}

static size_t collect_occupied_by_old(const struct fallow_heap *heap)
{
	size_t occupied = sizing_occupied(heap);

	for (const struct tract *tract = heap->nursery; tract; tract = tract->next)
		occupied -= tract->is_huge ? tract->live : 0;
	return occupied;
}

static void collect_spaces(struct fallow_heap *heap, enum fallow_collection kind)
{
	/* An old collection leaves young objects where they are, which may be the wrong node. */
	if (kind == FALLOW_COLLECT_YOUNG ||
	    (heap->nursery && !heap->has_forgotten && !tracts_may_be_promoted(heap))) {
		heap->epoch++;
		scavenge(heap);
		collect_forget_young(heap);
	}
	if (kind != FALLOW_COLLECT_YOUNG) {
		heap->epoch++;
		collect_old(heap, kind);
		collect_forget_young(heap);
	}
	if (heap->options.barrier_free)
		dirty_arm(heap);
}

static void collect_one(struct fallow_heap *heap, enum fallow_collection kind, uint64_t started_at)
{
	struct collection_outcome outcome = { .started_at = started_at,
					      .occupied_before = collect_occupied_by_old(heap) };

	if (settings.verify) {
		const uint64_t before = clock_now();

		verify_heap(heap);
		outcome.started_at += clock_now() - before;
	}
	outcome.kind = collect_choose(heap, kind);
	PROBE2(collection_begin, heap, (int)outcome.kind);
	events_tell(heap, collection_began, outcome.kind);
	collect_spaces(heap, outcome.kind);
	code_publish_moves(heap);
	events_tell(heap, collection_ended, outcome.kind);
	outcome.pause = clock_now() - outcome.started_at;
	PROBE3(collection_end, heap, (int)outcome.kind, outcome.pause);
	collect_count(heap, &outcome);
	sizing_learn(heap, &outcome);
	if (settings.verify)
		verify_heap(heap);
}

static bool collect_is_up_to_date(const struct fallow_heap *heap)
{
	return !heap->nursery && !heap->remembered.count && !heap->has_forgotten && heap->watch;
}

void collect_stopped(struct fallow_heap *heap, enum fallow_collection kind)
{
	const uint64_t started_at = clock_now();
	const bool full = kind == FALLOW_COLLECT_FULL ||
			  (relaxed_load(&heap->requests) & 1U << FALLOW_COLLECT_FULL);

	fork_notice();
	if (settings.verify && heap->next_local && heap->options.is_shared)
		verify_heap(heap);
	/* Collecting a local heap is what tells which of its tracts refer to the shared one. */
	heap_for_each_user(local, heap) {
		if (local == heap || (!full && collect_is_up_to_date(local)))
			continue;
		collect_one(local,
			    full || local->sizing.old_is_due ? FALLOW_COLLECT_OLD :
							       FALLOW_COLLECT_YOUNG,
			    clock_now());
		if (local->natives.due || local->dead_classes)
			local->requests |= REQUEST_DISPOSE;
	}
	/* A local heap may be idle for good. */
	heap_for_each_user(local, heap) {
		if (local != heap)
			spares_drop(local);
	}
	collect_one(heap, kind, started_at);
}

void collect_finish(struct thread *thread)
{
	struct remains remains = records_take_remains(thread->heap);

	stop_end(thread);
	records_dispose(remains);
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
	if (relaxed_load(&thread->heap->requests) & REQUEST_KINDS)
		collect(thread, FALLOW_COLLECT_YOUNG, heap_collections(thread->heap));
}
