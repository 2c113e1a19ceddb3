/* SPDX-License-Identifier: MIT */
/* The lists of weak slots and ephemerons. */
#include "heap/collectors/discover.h"

#include "heap/roots/holders.h"
#include "heap/spaces/candidates.h"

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

/* What is being visited; or NULL for a root or a restored object, which any pause that needs it visits anyway. */
static const struct fallow_object *discover_mortal_holder(const struct tracer *tracer)
{
	const struct fallow_object *holder = tracer->holder.object;

	return holder && relaxed_load(gc_cohort_of(holder)) ? holder : NULL;
}

void discover_referrer(struct tracer *tracer, const fallow_value *slot,
		       const struct fallow_object *target)
{
	const size_t number = candidates_find(&tracer->visitor.heap->spaces, target);

	if (number && discover_mortal_holder(tracer))
		tracer_report(tracer, FINDING_REFERRER,
			      candidates_referrer(number, tracer->holder.object, slot));
}

static void discover_weak_referrer(struct fallow_visitor *visitor, const fallow_value *slot)
{
	if (tracer_of(visitor)->flags & TRACE_REFERRERS)
		discover_referrer(tracer_of(visitor), slot,
				  value_object(&visitor->tagging, word_peek(slot)));
}

/* The low bits of an entry of the weak list. */
enum listed {
	LISTED_WEAK_SLOT,
	LISTED_KEY, /* whose value is the next word */
	LISTED_OBJECT,
};

static void *discover_address(uintptr_t entry)
{
	return (void *)(entry & ADDRESS_MASK);
}

/*
 * A tracer that finds a slot listed relies on the next check to see what it holds now. That check clears the bit and
 * then reads the slot, so both changes of the bit acquire and release.
 */
static void discover_list(struct tracer *tracer, uintptr_t entry)
{
	const uint64_t bit = UINT64_C(1) << gc_bitmap_bit(discover_address(entry));

	if (__atomic_fetch_or(gc_bitmap_of(GC_LISTED, discover_address(entry)), bit,
			      __ATOMIC_ACQ_REL) &
	    bit)
		return;
	tracer_report(tracer, FINDING_WEAK, entry);
}

void discover_unlist(uintptr_t entry)
{
	__atomic_fetch_and(gc_bitmap_of(GC_LISTED, discover_address(entry)),
			   ~(UINT64_C(1) << gc_bitmap_bit(discover_address(entry))),
			   __ATOMIC_ACQ_REL);
}

static bool discover_is_white(const struct fallow_visitor *visitor, const fallow_value *slot)
{
	return cohort_is_white(visitor->heap->spaces.condemned,
			       value_object(&visitor->tagging, word_peek(slot)));
}

/* Lists a @slot of what is being visited, if its object is white; and returns whether it is. */
static bool discover_list_if_white(struct tracer *tracer, const fallow_value *slot,
				   enum listed kind)
{
	const struct fallow_object *holder;

	if (!(tracer->flags & (TRACE_SHADING | TRACE_CONCURRENT)) ||
	    !discover_is_white(&tracer->visitor, slot))
		return false;
	holder = discover_mortal_holder(tracer);
	if (!holder)
		return true;
	/* A remembered object may be white. It must not turn out to be one that only a finalizer keeps. */
	if (cohort_is_white(tracer->visitor.heap->spaces.condemned, holder))
		tracer_report(tracer, FINDING_GREY, (uintptr_t)holder);
	discover_list(tracer, object_class(holder)->trace ? (uintptr_t)holder | LISTED_OBJECT :
							    (uintptr_t)slot | kind);
	return true;
}

void discover_check_listed(struct tracer *tracer, uintptr_t entry)
{
	fallow_value *slot = discover_address(entry);

	discover_unlist(entry);
	if (entry % WORD == LISTED_OBJECT || discover_is_white(&tracer->visitor, slot))
		discover_list(tracer, entry);
	else if (entry % WORD == LISTED_KEY)
		fallow_visit(&tracer->visitor, slot + 1);
}

void discover_listed(struct tracer *tracer, uintptr_t entry)
{
	fallow_value *slot = discover_address(entry);

	if (entry % WORD == LISTED_OBJECT)
		visit_object(&tracer->visitor, discover_address(entry));
	else if (entry % WORD == LISTED_KEY)
		discover_ephemeron(&tracer->visitor, slot, slot + 1);
	else
		discover_weak_slot(&tracer->visitor, slot);
}

void discover_weak_slot(struct fallow_visitor *visitor, fallow_value *slot)
{
	discover_weak_referrer(visitor, slot);
	discover_list_if_white(tracer_of(visitor), slot, LISTED_WEAK_SLOT);
	if (visitor->is_beside_program)
		return;
	discover_holder(tracer_of(visitor), value_object(&visitor->tagging, *slot));
	if (!discover_update(visitor, slot) &&
	    !vector_push(&tracer_of(visitor)->weak_slots, (uintptr_t)slot))
		fallow_visit(visitor, slot);
}

void discover_ephemeron(struct fallow_visitor *visitor, fallow_value *key, fallow_value *value)
{
	struct tracer *tracer = tracer_of(visitor);
	const bool is_white = discover_list_if_white(tracer, key, LISTED_KEY);

	discover_weak_referrer(visitor, key);
	discover_weak_referrer(visitor, value);
	if (visitor->is_beside_program) {
		if (!is_white)
			fallow_visit(visitor, value);
		return;
	}
	discover_holder(tracer, value_object(&visitor->tagging, *key));
	discover_holder(tracer, value_object(&visitor->tagging, *value));
	/* To a young collection the key is alive, but it must not keep an old value for the concurrent cycle. */
	if (is_white && (tracer->flags & TRACE_YOUNG) && discover_is_white(visitor, value))
		return;
	if (!discover_update(visitor, key)) {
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
