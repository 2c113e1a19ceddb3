/* SPDX-License-Identifier: MIT */
/* Ephemerons are resolved by passes over them, and by an index of their keys if that takes long. */
#include "heap/collectors/weak.h"

#include "heap/collectors/discover.h"
#include "heap/roots/records.h"
#include "heap/roots/roots.h"
#include "heap/spaces/code.h"

/* After this many passes over the pending ephemerons, they are indexed by key. */
#define PLAIN_PASSES 2

/* Reaches the value of each ephemeron whose key has been reached. Returns whether there was one. */
static bool weak_pass(struct tracer *tracer)
{
	const size_t count = discover_ephemeron_count(tracer);
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		const struct ephemeron ephemeron = *discover_ephemeron_at(tracer, i);

		if (!ephemeron.key)
			continue;
		if (discover_update(&tracer->visitor, ephemeron.key))
			fallow_visit(&tracer->visitor, ephemeron.value);
		else
			*discover_ephemeron_at(tracer, kept++) = ephemeron;
	}
	tracer->ephemerons.count = kept * EPHEMERON_WORDS;
	gc_tracer_advance(&tracer->gc, GC_UNBOUNDED);
	return kept < count;
}

/* An ephemeron that there is no memory to index is left for the next plain pass. */
static void weak_await(struct tracer *tracer, size_t index)
{
	const struct tagging *tagging = &tracer->visitor.tagging;
	struct ephemeron *ephemeron = discover_ephemeron_at(tracer, index);
	struct table_entry *waiting;

	ephemeron->next = 0;
	if (discover_update(&tracer->visitor, ephemeron->key)) {
		discover_make_ready(tracer, index + 1);
		return;
	}
	waiting = table_add(&tracer->awaited, (uintptr_t)value_object(tagging, *ephemeron->key));
	if (waiting) {
		ephemeron->next = waiting->value;
		waiting->value = index + 1;
	}
}

/* Passes alone would take quadratic time over a chain in which each value is the next key. */
static void weak_follow_chains(struct tracer *tracer)
{
	size_t indexed = 0;

	tracer->flags |= TRACE_AWAITING;
	do {
		for (; indexed < discover_ephemeron_count(tracer); indexed++)
			weak_await(tracer, indexed);
		while (tracer->first_ready) {
			struct ephemeron *ready =
				discover_ephemeron_at(tracer, tracer->first_ready - 1);
			fallow_value *key = ready->key;

			tracer->first_ready = ready->next;
			ready->key = NULL;
			fallow_visit(&tracer->visitor, key);
			fallow_visit(&tracer->visitor, ready->value);
		}
		gc_tracer_advance(&tracer->gc, GC_UNBOUNDED);
	} while (tracer->first_ready || indexed < discover_ephemeron_count(tracer));
	tracer->flags &= ~(unsigned int)TRACE_AWAITING;
	table_free(&tracer->awaited);
}

static void weak_reach_fixed_point(struct tracer *tracer)
{
	gc_tracer_advance(&tracer->gc, GC_UNBOUNDED);
	for (unsigned int passes = 1; weak_pass(tracer); passes++) {
		if (passes >= PLAIN_PASSES)
			weak_follow_chains(tracer);
	}
}

static void weak_clear_slot(fallow_value *slot, void *data)
{
	const struct fallow_visitor *visitor = data;

	if (!discover_update(visitor, slot))
		*slot = visitor->tagging.cleared;
}

static void weak_clear_slots(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->weak_slots.count; i++)
		weak_clear_slot((fallow_value *)tracer->weak_slots.words[i], &tracer->visitor);
	vector_clear(&tracer->weak_slots);
}

static void weak_clear_references(struct tracer *tracer, enum fallow_collection kind)
{
	struct fallow_heap *heap = tracer->visitor.heap;

	weak_clear_slots(tracer);
	heap_for_each_referrer(referrer, heap)
		ref_globals_visit(&referrer->roots.weak_globals,
				  referrer == heap && (tracer->flags & TRACE_CONCURRENT) ?
					  REF_EXTENT_DOUBTFUL :
					  roots_extent(heap, referrer, kind),
				  weak_clear_slot, &tracer->visitor);
}

bool weak_cut_off_dead(struct gc_cycle *cycle)
{
	struct tracer *tracer = trace_of(cycle->tracer);

	gc_assert_phase(cycle, GC_PHASE_WEAK);
	weak_reach_fixed_point(tracer);
	if (discover_ephemeron_count(tracer))
		return false;
	weak_clear_references(tracer, cycle->kind);
	return true;
}

bool weak_process(struct gc_cycle *cycle, UNUSED size_t budget)
{
	const enum fallow_collection kind = cycle->kind;
	struct tracer *tracer = trace_of(cycle->tracer);
	struct fallow_heap *heap = tracer->visitor.heap;

	gc_assert_phase(cycle, GC_PHASE_WEAK);
	weak_reach_fixed_point(tracer);
	weak_clear_references(tracer, kind);
	if (records_queue_finalizers(&tracer->visitor, kind)) {
		weak_reach_fixed_point(tracer);
		weak_clear_slots(tracer);
	}
	for (size_t i = 0; i < discover_ephemeron_count(tracer); i++)
		*discover_ephemeron_at(tracer, i)->key = *discover_ephemeron_at(tracer, i)->value =
			heap->tagging.cleared;
	vector_clear(&tracer->ephemerons);
	records_sweep(heap, kind);
	if (kind != FALLOW_COLLECT_YOUNG)
		code_sweep(heap);
	return true;
}
