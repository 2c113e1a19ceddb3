/* SPDX-License-Identifier: MIT */
/* A white object is older than its cycle and has not moved, so any index that has been made since then has it. */
#include "heap/collectors/interior.h"

#include "heap/collectors/discover.h"
#include "heap/spaces/pointers.h"
#include "heap/spaces/walk.h"

static struct fallow_object *interior_find_white(struct gc_block *block, uintptr_t address)
{
	const struct spaces *spaces = &heap_of_block(block)->spaces;

	if (block->indexed_at - spaces->condemned_at - 1 >= spaces->epoch - spaces->condemned_at)
		walk_index(block);
	return walk_find_start(block, (char *)address);
}

static struct fallow_object *interior_find(struct tracer *tracer, struct gc_block *block,
					   uintptr_t address)
{
	struct fallow_object *const rough = pointers_find_roughly(block, address);
	const struct fallow_heap *heap = tracer->visitor.heap;

	if (!(tracer->flags & TRACE_CONCURRENT) &&
	    __atomic_load_n(gc_role_of(rough), __ATOMIC_RELAXED) != GC_ROLE_NONE) {
		if (!walk_is_indexed(block)) {
			ASSERT(!(tracer->flags & TRACE_YOUNG));
			tracer_lock_heap(tracer);
			walk_index(block);
			tracer_unlock_heap(tracer);
		}
		return walk_find_start(block, (char *)address);
	}
	if (!(tracer->flags & (TRACE_CONCURRENT | TRACE_SHADING)) ||
	    !cohort_is_white(heap->spaces.condemned, rough))
		return rough;
	if (!(tracer->flags & TRACE_YOUNG) && !tracer->visitor.is_beside_program)
		return interior_find_white(block, address);
	if (tracer->flags & TRACE_REFERRERS)
		discover_referrer(tracer, NULL, rough);
	tracer_report(tracer, FINDING_DEFERRED, (uintptr_t)rough | ENTRY_INTERIOR);
	return NULL;
}

/* A marker may have read an address in a block that has gone since. That is then in no condemned cohort. */
RACY void interior_visit(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind)
{
	const uintptr_t address = word_peek(word);
	struct gc_block *block = gc_metadata_find_block(address);
	struct fallow_object *object = (struct fallow_object *)address;

	if (!block)
		return;
	if (block->is_huge)
		object = pointers_find_roughly(block, address);
	else if (kind == POINTER_INTERIOR)
		object = interior_find(tracer_of(visitor), block, address);
	visit_pointer_to(visitor, word, address, object);
}

void interior_find_deferred(struct tracer *tracer)
{
	for (uintptr_t *entry = tracer->gc.stack; entry < tracer->gc.top; entry++) {
		const uintptr_t address = *entry & ADDRESS_MASK;

		if (*entry & ENTRY_INTERIOR)
			*entry = (uintptr_t)interior_find_white(gc_block_of((void *)address),
								address);
	}
}
