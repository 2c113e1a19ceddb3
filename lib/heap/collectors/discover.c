/* SPDX-License-Identifier: MIT */
/* The lists of weak slots and ephemerons. */
#include "heap/collectors/discover.h"

void discover_weak_slot(struct fallow_visitor *visitor, fallow_value *slot)
{
	block_flag_edge(tracer_of(visitor)->holder, value_object(&visitor->tagging, *slot));
	if (!discover_update(&visitor->tagging, slot) &&
	    !vector_push(&tracer_of(visitor)->weak_slots, (uintptr_t)slot))
		fallow_visit(visitor, slot);
}

void discover_ephemeron(struct fallow_visitor *visitor, fallow_value *key, fallow_value *value)
{
	struct tracer *tracer = tracer_of(visitor);

	block_flag_edge(tracer->holder, value_object(&visitor->tagging, *key));
	block_flag_edge(tracer->holder, value_object(&visitor->tagging, *value));
	if (!discover_update(&visitor->tagging, key)) {
		if (vector_reserve(&tracer->ephemerons, EPHEMERON_WORDS)) {
			*discover_ephemeron_at(tracer, discover_ephemeron_count(tracer)) =
				(struct ephemeron){ key, value, 0 };
			tracer->ephemerons.count += EPHEMERON_WORDS;
			return;
		}
		fallow_visit(visitor, key);
	}
	fallow_visit(visitor, value);
}

void discover_make_ready(struct tracer *tracer, size_t link)
{
	while (link) {
		struct ephemeron *ephemeron = discover_ephemeron_at(tracer, link - 1);
		const size_t next = ephemeron->next;

		ephemeron->next = tracer->first_ready;
		tracer->first_ready = link;
		link = next;
	}
}

void discover_key(struct tracer *tracer, const struct fallow_object *object)
{
	struct table_entry *waiting = table_find(&tracer->awaited, (uintptr_t)object);

	if (!waiting)
		return;
	discover_make_ready(tracer, waiting->value);
	waiting->value = 0;
}

void discover_merge(struct tracer *tracer, const struct tracer *other)
{
	for (size_t i = 0; i < other->weak_slots.count; i++)
		discover_weak_slot(&tracer->visitor, (fallow_value *)other->weak_slots.words[i]);
	for (size_t i = 0; i < discover_ephemeron_count(other); i++)
		discover_ephemeron(&tracer->visitor, discover_ephemeron_at(other, i)->key,
				   discover_ephemeron_at(other, i)->value);
}
