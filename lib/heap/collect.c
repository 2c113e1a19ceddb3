/* SPDX-License-Identifier: MIT */
/* What every collection does, the marking of an old one, and the embedder's ways to ask for one. */
#include "heap/collect.h"

#include <errno.h>

#include "base/clock.h"
#include "base/fork.h"
#include "base/message.h"
#include "base/settings.h"
#include "heap/buffer.h"
#include "heap/compact.h"
#include "heap/context.h"
#include "heap/record.h"
#include "heap/roots.h"
#include "heap/scavenge.h"
#include "heap/sharing.h"
#include "heap/sizing.h"
#include "heap/sweep.h"
#include "heap/verify.h"
#include "heap/weak.h"
#include "region/reclaim.h"

/* A thread is worth waking for about this much of a heap. */
#define BYTES_PER_MARKER (2 * MIB)

/* Until a kind of collection has been timed, it is taken to get through this much a microsecond. */
#define ASSUMED_SPEED 500

static void collect_old(struct fallow_heap *heap, enum fallow_collection kind)
{
	const size_t threads = workers_available(heap->options.mark_threads,
						 heap->committed / BYTES_PER_MARKER + 1);
	struct tracer *tracer = heap->tracer;

	roots_pin(heap, kind);
	heap->nursery = NULL;
	heap_for_each_tract(tract, heap) {
		if (tract->rules == FALLOW_SPACE_READ_ONLY)
			continue;
		if (*tract_fate(tract) != TRACT_COPY)
			tract_clear_marks(tract);
		*tract_fate(tract) = TRACT_MARK;
	}
	trace_begin(tracer, heap, TRACE_MARKING);
	roots_visit_pinned(heap, kind, &tracer->visitor);
	roots_visit(heap, kind, &tracer->visitor);
	sharing_drain(tracer, threads);
	weak_conclude(tracer, kind);
	tracts_settle_all(heap);
	compact(heap, kind, threads);
}

static enum fallow_collection collect_take_requests(struct fallow_heap *heap,
						    enum fallow_collection kind)
{
	unsigned int kinds = atomic_exchange(&heap->requests, 0) | 1U << kind;

	if (heap->has_forgotten)
		kinds |= 1U << FALLOW_COLLECT_OLD;
	return (enum fallow_collection)size_log2(kinds);
}

static void collect_forget_young(struct fallow_heap *heap)
{
	struct list *link;

	sweep_forget(&heap->spaces[FALLOW_SPACE_YOUNG]);
	heap->spaces[FALLOW_SPACE_YOUNG].used = 0;
	vector_clear(&heap->remembered);
	vector_clear(&heap->remembered_slots);
	heap->has_forgotten = false;
	list_for_each(link, &heap->contexts) {
		struct fallow_context *context = container_of(link, struct fallow_context, link);

		context->has_run = context->is_current;
	}
}

static void collect_count(struct fallow_heap *heap, const struct collection_outcome *outcome)
{
	struct fallow_heap_stats *totals = &heap->totals;

	totals->young_collections += outcome->kind == FALLOW_COLLECT_YOUNG;
	totals->old_collections += outcome->kind == FALLOW_COLLECT_OLD;
	totals->full_collections += outcome->kind == FALLOW_COLLECT_FULL;
	totals->pause_ns += outcome->pause;
	totals->longest_pause_ns = size_max(totals->longest_pause_ns, outcome->pause);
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

void collect(struct thread *thread, enum fallow_collection kind)
{
	struct fallow_heap *heap = thread->heap;
	struct collection_outcome outcome;

	if (thread->forbidding)
		return;
	fork_notice();
	context_stop(thread);
	if (settings.verify)
		verify_heap(heap);

	outcome = (struct collection_outcome){ .kind = collect_take_requests(heap, kind),
					       .started_at = clock_now(),
					       .occupied_before = collect_occupied_by_old(heap) };
	/* An old collection leaves young objects where they are, which may be the wrong node. */
	if (outcome.kind == FALLOW_COLLECT_YOUNG ||
	    (!heap->has_forgotten && !tracts_may_be_promoted(heap))) {
		heap->epoch++;
		scavenge(heap);
		collect_forget_young(heap);
	}
	if (outcome.kind != FALLOW_COLLECT_YOUNG) {
		heap->epoch++;
		collect_old(heap, outcome.kind);
		collect_forget_young(heap);
	}
	outcome.pause = clock_now() - outcome.started_at;
	collect_count(heap, &outcome);
	sizing_learn(heap, &outcome);

	if (settings.verify)
		verify_heap(heap);
	context_resume(thread);
	records_dispose(heap);
}

int fallow_collect(struct fallow_thread *thread, enum fallow_collection kind)
{
	if ((unsigned int)kind >= HEAP_COLLECTION_KINDS)
		return -EINVAL;
	if (thread_of(thread)->forbidding)
		return -EBUSY;
	collect(thread_of(thread), kind);
	if (kind == FALLOW_COLLECT_FULL)
		reclaim_dirty(SIZE_MAX, RECLAIM_ANY_PAGES);
	return 0;
}

void fallow_request_collection(struct fallow_heap *heap, enum fallow_collection kind)
{
	atomic_fetch_or(&heap->requests, 1U << size_min((unsigned int)kind, FALLOW_COLLECT_FULL));
}

void fallow_safepoint_slow(struct fallow_thread *thread)
{
	if (relaxed_load(&thread_of(thread)->heap->requests))
		collect(thread_of(thread), FALLOW_COLLECT_YOUNG);
}

static bool collect_would_fit(const struct fallow_heap *heap, enum fallow_collection kind,
			      uint64_t nanoseconds)
{
	const size_t bytes =
		kind == FALLOW_COLLECT_YOUNG ? heap->sizing.spent / 4 : heap->committed;
	const uint64_t last = heap->sizing.last_pause[kind];

	return size_max(last, bytes * MICROSECOND / ASSUMED_SPEED / (last ? 4 : 1)) <= nanoseconds;
}

bool fallow_report_idle(struct fallow_thread *thread, uint64_t nanoseconds)
{
	struct fallow_heap *heap = thread_of(thread)->heap;
	const uint64_t *allocated_at = heap->sizing.allocated_at_last;
	uint64_t allocated;

	buffer_retire_all(thread_of(thread));
	allocated = heap_allocated_bytes(heap);
	for (size_t kind = HEAP_COLLECTION_KINDS; kind-- && allocated != allocated_at[kind];) {
		if (!thread_of(thread)->forbidding &&
		    collect_would_fit(heap, (enum fallow_collection)kind, nanoseconds)) {
			fallow_collect(thread, (enum fallow_collection)kind);
			if (kind != FALLOW_COLLECT_YOUNG)
				sizing_rest(heap);
			break;
		}
	}
	return allocated != allocated_at[FALLOW_COLLECT_FULL];
}

void fallow_forbid_collection(struct fallow_thread *thread)
{
	thread_of(thread)->forbidding++;
}

void fallow_allow_collection(struct fallow_thread *thread)
{
	if (!thread_of(thread)->forbidding--)
		message_abort("fallow_allow_collection: collection has not been forbidden");
}
