/* SPDX-License-Identifier: MIT */
/* The lists of weak slots and ephemerons. */
#include "heap/collectors/discover.h"

#include "heap/roots/holders.h"

void discover_holder(struct tracer *tracer, const struct fallow_object *target)
{
	struct fallow_heap *heap = tracer->visitor.heap;

	if (!tracer->holder.object || !target || !heap->options.shared_heap ||
	    !*gc_is_shared_of(target))
		return;
	block_flag_holder(tracer->holder.object);
	if (!(tracer->flags & TRACE_YOUNG) || !block_holds_young(target) ||
	    !heap->kind.barrier_flag)
		return;
	tracer_lock_heap(tracer);
	holders_add(heap, tracer->holder);
	tracer_unlock_heap(tracer);
}

void discover_weak_slot(struct fallow_visitor *visitor, fallow_value *slot)
{
	discover_holder(tracer_of(visitor), value_object(&visitor->tagging, *slot));
	if (!discover_update(&visitor->tagging, slot) &&
	    !vector_push(&tracer_of(visitor)->weak_slots, (uintptr_t)slot))
		fallow_visit(visitor, slot);
}

void discover_ephemeron(struct fallow_visitor *visitor, fallow_value *key, fallow_value *value)
{
	struct tracer *tracer = tracer_of(visitor);

	discover_holder(tracer, value_object(&visitor->tagging, *key));
	discover_holder(tracer, value_object(&visitor->tagging, *value));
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
