// SPDX-License-Identifier: MIT
/* Finds the references from local heaps to their shared heap. Nothing in a local heap is freed or moved for that. */
#include "heap/roots/holders.h"

#include "heap/spaces/block.h"
#include "heap/spaces/walk.h"

struct holders_pass {
	struct fallow_visitor *visitor;
	holders_between *between;
	uintptr_t condemned; /* if it is for a concurrent cycle */
};

void holders_add(struct fallow_heap *local, struct remembered_slot holder)
{
	struct holders *holders = &local->roots.holders;
	struct table_entry *entry;

	if (holders->is_incomplete)
		return;
	entry = table_add(&holders->old,
			  holder.slot ? (uintptr_t)holder.slot : (uintptr_t)holder.object);
	/* Native memory may have passed from one object to another, which then both need the slot. */
	if (entry && (!entry->value || entry->value == (uintptr_t)holder.object))
		entry->value = (uintptr_t)holder.object;
	else
		holders_drop_list(local);
}

bool holders_has(const struct fallow_heap *local, struct remembered_slot holder)
{
	const struct holders *holders = &local->roots.holders;

	return holders->is_incomplete || table_find(&holders->old, (uintptr_t)holder.object) ||
	       (holder.slot && table_find(&holders->old, (uintptr_t)holder.slot));
}

void holders_drop_list(struct fallow_heap *local)
{
	table_free(&local->roots.holders.old);
	local->roots.holders.is_incomplete = true;
}

static void holders_visit(const struct holders_pass *pass, struct remembered_slot holder)
{
	if (holder.slot)
		visit_one_slot(pass->visitor, holder.object, holder.slot);
	else
		visit_object(pass->visitor, holder.object);
	if (pass->between)
		pass->between(pass->visitor);
}

/* Whether @object is known, at a glance, to refer to nothing that the cycle under way collects. */
static ALWAYS_INLINE bool holders_may_skip(const struct tagging *tagging, uintptr_t condemned,
					   struct fallow_object *object)
{
	const struct class *class = object_class(object);

	for_each_slot(slot, (fallow_value *)object, class->is_plain ? class->fixed.strong : 0) {
		const struct fallow_object *target = value_object(tagging, *slot);

		if (target &&
		    (__atomic_load_n(gc_role_of(target), __ATOMIC_RELAXED) != GC_ROLE_NONE ||
		     cohort_is_white(condemned, target)))
			return false;
	}
	return class->is_plain;
}

static void holders_visit_block(const struct holders_pass *pass, struct gc_block *block)
{
	const struct tagging tagging = pass->visitor->tagging;

	walk_for_each(object, walk_all(block)) {
		if (!holders_may_skip(&tagging, pass->condemned, object))
			holders_visit(pass, (struct remembered_slot){ object, NULL });
	}
}

static void holders_visit_flagged(const struct holders_pass *pass, const struct fallow_heap *local)
{
	gc_for_each_block(block, &local->blocks) {
		if (relaxed_load(&block->refers_to_shared))
			holders_visit_block(pass, block);
	}
}

static void holders_visit_untraced(const struct holders_pass *pass, const struct fallow_heap *local)
{
	const struct remembered *set = &local->roots.remembered;

	if (set->is_incomplete) {
		gc_for_each_block(block, &local->blocks) {
			if (!gc_block_is_immortal(block))
				holders_visit_block(pass, block);
		}
		return;
	}
	for (size_t i = 0; i < set->objects.count; i++)
		holders_visit(pass, (struct remembered_slot){ remembered_object_at(set, i), NULL });
	for (size_t i = 0; i < remembered_slot_count(set); i++)
		holders_visit(pass, *remembered_slot_at(set, i));
	for (struct gc_block *block = local->spaces.nursery; block; block = block->next)
		holders_visit_block(pass, block);
}

void holders_visit_all(struct fallow_heap *heap, struct fallow_visitor *visitor,
		       holders_between *between)
{
	const struct holders_pass pass = { visitor, between, heap->spaces.condemned };

	heap_for_each_local(local, heap) {
		ASSERT(!local->spaces.nursery || heap->collectors.phase != FALLOW_PHASE_IDLE);
		holders_visit_flagged(&pass, local);
		holders_visit_untraced(&pass, local);
	}
}

void holders_visit_young(struct fallow_heap *heap, struct fallow_visitor *visitor,
			 holders_between *between)
{
	const struct holders_pass pass = { visitor, between, 0 };

	heap_for_each_local(local, heap) {
		const struct holders *holders = &local->roots.holders;

		ASSERT(local->kind.barrier_flag);
		if (!holders->has_run)
			continue;
		if (holders->is_incomplete)
			holders_visit_flagged(&pass, local);
		table_for_each(entry, &holders->old)
			holders_visit(&pass, (struct remembered_slot){
						     (struct fallow_object *)entry->value,
						     entry->key == entry->value ?
							     NULL :
							     (fallow_value *)entry->key });
		holders_visit_untraced(&pass, local);
	}
}

void holders_forget_young(struct fallow_heap *heap)
{
	heap_for_each_local(local, heap) {
		struct holders *holders = &local->roots.holders;

		table_free(&holders->old);
		holders->is_incomplete = false;
		holders->has_run = false;
		heap_for_each_thread(thread, local)
			holders->has_run = !thread->mutator->gc.is_blocking;
	}
}
