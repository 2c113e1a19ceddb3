/* SPDX-License-Identifier: MIT */
/*
 * The slow half of the write barrier. An old object with slots has the barrier flag until its first
 * store. It is then remembered whole, so that later stores cost nothing. An object that may take long to
 * scan keeps the flag until it is given a young value; and in a plain array only that slot is remembered.
 */
#include "heap/roots/barrier.h"

#include <string.h>

#include "heap/spaces/block.h"
#include "heap/spaces/restored.h"

#define LARGE_LENGTH 64
#define REMEMBERED_SLOTS_MAX (1U << 20)

void barrier_remember(struct fallow_heap *heap, struct fallow_object *object)
{
	ASSERT(heap->kind.barrier_flag && !block_holds_young(object));
	object_set_flags(object, object_header(object) & ~(uintptr_t)HEADER_BARRIER);
	if (!vector_push(&heap->roots.remembered, (uintptr_t)object))
		heap->roots.has_forgotten = true;
}

static bool barrier_remember_slot(struct fallow_heap *heap, const struct class *class,
				  const fallow_value *slot)
{
	if (!class->is_all_strong)
		return false;
	/* Only a slot that is remembered already can hold a young value. */
	if (block_holds_young(value_object(&heap->tagging, *slot)))
		return true;
	return heap->roots.remembered_slots.count < REMEMBERED_SLOTS_MAX &&
	       vector_push(&heap->roots.remembered_slots, (uintptr_t)slot);
}

void fallow_barrier_slow(UNUSED struct fallow_thread *thread, void *object,
			 const fallow_value *slot, fallow_value value)
{
	struct fallow_heap *heap = heap_of_block(gc_block_of(object));
	const struct class *class = object_class(object);

	if (unlikely(gc_block_of(object)->space == FALLOW_SPACE_SNAPSHOT)) {
		restored_barrier(object, slot, value);
		return;
	}
	if (class->trace ||
	    (layout_slots(&class->element) && object_length(object) >= LARGE_LENGTH)) {
		block_flag_edge(object, value_object(&heap->tagging, value));
		if (!block_holds_young(value_object(&heap->tagging, value)) ||
		    barrier_remember_slot(heap, class, slot))
			return;
	}
	barrier_remember(heap, object);
}

fallow_value fallow_exchange(struct fallow_thread *thread, void *object, fallow_value *slot,
			     fallow_value value)
{
	fallow_barrier(thread, object, slot, value);
	return __atomic_exchange_n(slot, value, __ATOMIC_SEQ_CST);
}

bool fallow_compare_exchange(struct fallow_thread *thread, void *object, fallow_value *slot,
			     fallow_value *expected, fallow_value value)
{
	fallow_barrier(thread, object, slot, value);
	return __atomic_compare_exchange_n(slot, expected, value, false, __ATOMIC_SEQ_CST,
					   __ATOMIC_SEQ_CST);
}

/* Runs the barrier for a run of stores. @step is 0 if they are all of one value. */
static void barrier_run(struct fallow_thread *thread, struct fallow_object *object,
			const fallow_value *slots, const fallow_value *values, size_t step,
			size_t count)
{
	for (size_t i = 0; i < count && (object_header(object) & HEADER_BARRIER); i++)
		fallow_barrier_slow(thread, object, &slots[i], values[i * step]);
}

void fallow_copy(struct fallow_thread *thread, void *object, fallow_value *slots,
		 const fallow_value *values, size_t count)
{
	barrier_run(thread, object, slots, values, 1, count);
	if (count)
		memmove(slots, values, count * sizeof(*slots));
}

void fallow_fill(struct fallow_thread *thread, void *object, fallow_value *slots,
		 fallow_value value, size_t count)
{
	if (value_object(&thread_of(thread)->heap->tagging, value))
		barrier_run(thread, object, slots, &value, 0, count);
	for (size_t i = 0; i < count; i++)
		slots[i] = value;
}

fallow_value fallow_load_weak(UNUSED struct fallow_thread *thread, const fallow_value *slot)
{
	return __atomic_load_n(slot, __ATOMIC_RELAXED);
}
