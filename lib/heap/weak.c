/* SPDX-License-Identifier: MIT */
/* Weak slots and ephemerons. */
#include "heap/weak.h"

#include "heap/record.h"
#include "heap/shared.h"

/* After this many passes over the pending ephemerons, they are indexed by key. */
#define PLAIN_PASSES 2

/* What a tracer's vector of ephemerons holds. Links are indexes plus one. */
struct ephemeron {
	fallow_value *key; /* NULL once it is resolved */
	fallow_value *value;
	size_t next;
};

#define EPHEMERON_WORDS (sizeof(struct ephemeron) / WORD)

static struct tracer *weak_tracer(struct fallow_visitor *visitor)
{
	return container_of(visitor, struct tracer, visitor);
}

static struct ephemeron *weak_ephemeron(const struct tracer *tracer, size_t index)
{
	return (struct ephemeron *)tracer->ephemerons.words + index;
}

static size_t weak_ephemeron_count(const struct tracer *tracer)
{
	return tracer->ephemerons.count / EPHEMERON_WORDS;
}

/* Brings @slot up to date, unless its object has not been reached. */
static bool weak_update(const struct tagging *tagging, fallow_value *slot)
{
	struct fallow_object *object = value_object(tagging, *slot);
	struct fallow_object *survivor = object ? trace_survivor(object) : NULL;

	if (survivor && survivor != object)
		*slot = value_moved(*slot, object, survivor);
	return survivor || !object;
}

void weak_note_slot(struct fallow_visitor *visitor, fallow_value *slot)
{
	shared_note_edge(weak_tracer(visitor)->holder, value_object(&visitor->tagging, *slot));
	if (!weak_update(&visitor->tagging, slot) &&
	    !vector_push(&weak_tracer(visitor)->weak_slots, (uintptr_t)slot))
		fallow_visit(visitor, slot);
}

void weak_note_ephemeron(struct fallow_visitor *visitor, fallow_value *key, fallow_value *value)
{
	struct tracer *tracer = weak_tracer(visitor);

	shared_note_edge(tracer->holder, value_object(&visitor->tagging, *key));
	shared_note_edge(tracer->holder, value_object(&visitor->tagging, *value));
	if (!weak_update(&visitor->tagging, key)) {
		if (vector_reserve(&tracer->ephemerons, EPHEMERON_WORDS)) {
			*weak_ephemeron(tracer, weak_ephemeron_count(tracer)) =
				(struct ephemeron){ key, value, 0 };
			tracer->ephemerons.count += EPHEMERON_WORDS;
			return;
		}
		fallow_visit(visitor, key);
	}
	fallow_visit(visitor, value);
}

void weak_merge(struct tracer *tracer, struct tracer *other)
{
	for (size_t i = 0; i < other->weak_slots.count; i++)
		weak_note_slot(&tracer->visitor, (fallow_value *)other->weak_slots.words[i]);
	for (size_t i = 0; i < weak_ephemeron_count(other); i++)
		weak_note_ephemeron(&tracer->visitor, weak_ephemeron(other, i)->key,
				    weak_ephemeron(other, i)->value);
	vector_free(&other->weak_slots);
	vector_free(&other->ephemerons);
}

/* Reaches the value of each ephemeron whose key has been reached. Returns whether there was one. */
static bool weak_pass(struct tracer *tracer)
{
	const size_t count = weak_ephemeron_count(tracer);
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		const struct ephemeron ephemeron = *weak_ephemeron(tracer, i);

		if (!ephemeron.key)
			continue;
		if (weak_update(&tracer->visitor.tagging, ephemeron.key))
			fallow_visit(&tracer->visitor, ephemeron.value);
		else
			*weak_ephemeron(tracer, kept++) = ephemeron;
	}
	tracer->ephemerons.count = kept * EPHEMERON_WORDS;
	trace_finish(tracer);
	return kept < count;
}

static void weak_make_ready(struct tracer *tracer, size_t link)
{
	while (link) {
		struct ephemeron *ephemeron = weak_ephemeron(tracer, link - 1);
		size_t next = ephemeron->next;

		ephemeron->next = tracer->first_ready;
		tracer->first_ready = link;
		link = next;
	}
}

void weak_note_reached(struct tracer *tracer, const struct fallow_object *object)
{
	struct table_entry *waiting = table_find(&tracer->awaited, (uintptr_t)object);

	if (!waiting)
		return;
	weak_make_ready(tracer, waiting->value);
	waiting->value = 0;
}

/* One that there is no memory to index is left for the next plain pass. */
static void weak_await(struct tracer *tracer, size_t index)
{
	const struct tagging *tagging = &tracer->visitor.tagging;
	struct ephemeron *ephemeron = weak_ephemeron(tracer, index);
	struct table_entry *waiting;

	ephemeron->next = 0;
	if (weak_update(tagging, ephemeron->key)) {
		weak_make_ready(tracer, index + 1);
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

	tracer->mode |= TRACE_AWAITING;
	do {
		for (; indexed < weak_ephemeron_count(tracer); indexed++)
			weak_await(tracer, indexed);
		while (tracer->first_ready) {
			struct ephemeron *ready = weak_ephemeron(tracer, tracer->first_ready - 1);
			fallow_value *key = ready->key;

			tracer->first_ready = ready->next;
			ready->key = NULL;
			fallow_visit(&tracer->visitor, key);
			fallow_visit(&tracer->visitor, ready->value);
		}
		trace_finish(tracer);
	} while (tracer->first_ready || indexed < weak_ephemeron_count(tracer));
	tracer->mode &= ~(unsigned int)TRACE_AWAITING;
	table_free(&tracer->awaited);
}

static void weak_close(struct tracer *tracer)
{
	trace_finish(tracer);
	for (unsigned int passes = 1; weak_pass(tracer); passes++) {
		if (passes >= PLAIN_PASSES)
			weak_follow_chains(tracer);
	}
}

static void weak_clear_slot(fallow_value *slot, void *data)
{
	const struct tagging *tagging = data;

	if (!weak_update(tagging, slot))
		*slot = tagging->cleared;
}

static void weak_clear_slots(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->weak_slots.count; i++)
		weak_clear_slot((fallow_value *)tracer->weak_slots.words[i],
				&tracer->visitor.tagging);
	vector_clear(&tracer->weak_slots);
}

void weak_conclude(struct tracer *tracer, enum fallow_collection kind)
{
	struct fallow_heap *heap = tracer->heap;

	weak_close(tracer);
	weak_clear_slots(tracer);
	heap_for_each_user(user, heap)
		ref_globals_visit(&user->weak_globals,
				  kind == FALLOW_COLLECT_YOUNG ? REF_EXTENT_WRITTEN :
								 REF_EXTENT_ALL,
				  weak_clear_slot, &heap->tagging);
	if (records_queue_finalizers(tracer, kind)) {
		weak_close(tracer);
		weak_clear_slots(tracer);
	}
	for (size_t i = 0; i < weak_ephemeron_count(tracer); i++)
		*weak_ephemeron(tracer, i)->key = *weak_ephemeron(tracer, i)->value =
			heap->tagging.cleared;
	vector_clear(&tracer->ephemerons);
	records_bury(heap, kind);
}
