/* SPDX-License-Identifier: MIT */
/*
 * The slow half of the write barrier. An old object with slots has the barrier flag until its first
 * store. It is then remembered whole, so that later stores cost nothing. An object that may take long to
 * scan keeps the flag, and only the slots that get young values are remembered. Once its stores have cost
 * as much as a scan would, it is remembered whole too.
 *
 * A concurrent cycle needs only that a value which is white, or may be evacuated, counts as a young one. The next
 * young collection then finds it.
 */
#include "heap/roots/barrier.h"

#include <string.h>

#include "heap/mutators/world.h"
#include "heap/spaces/block.h"
#include "heap/spaces/candidates.h"
#include "heap/spaces/pointers.h"
#include "heap/spaces/restored.h"

#define LARGE_LENGTH 64

/* A store that takes the slow path costs about as much as scanning this many bytes. */
#define STORE_COST (2 * WORD)

static void barrier_remember_in(struct remembered *set, const struct fallow_heap *heap,
				struct fallow_object *object)
{
	ASSERT(!block_holds_young(object));
	if (!remembered_add_object(set, object, heap->kind.has_many_threads))
		set->is_incomplete = true;
}

void barrier_remember_new(struct thread *thread, struct fallow_object *object)
{
	struct fallow_heap *heap = heap_of_block(gc_block_of(object));

	__atomic_fetch_or(&object->header, HEADER_BARRIER, __ATOMIC_RELAXED);
	barrier_remember_in(heap->kind.has_many_threads ? &thread->mutator->stores :
							  &heap->roots.remembered,
			    heap, object);
}

/* Under a pause goal that the embedder has chosen, that is only so if the scan would fit in a pause. */
static bool barrier_is_cheaper_whole(struct remembered *set, const struct fallow_heap *heap,
				     const struct fallow_object *object, size_t size)
{
	return (heap->pacer.goals.pause_is_default ||
		size / STORE_COST <= heap->roots.most_remembered) &&
	       remembered_count_store(set, object) > size / STORE_COST;
}

/* Returns false if the object must be remembered whole instead. */
static bool barrier_store_to_large(struct remembered *set, const struct fallow_heap *heap,
				   struct remembered_slot place, fallow_value value)
{
	const struct tagging *tagging = &heap->tagging;
	const uintptr_t header = object_header(place.object);
	const struct class *class = header_class(header);
	const struct fallow_object *target = pointers_target(tagging, place.object, place.slot,
							     value),
				   *before;
	const bool has_slots_apart = !class->trace || class->trace_range;

	/* A callback's slots may be far more than its object holds, unless they are its elements. */
	if (has_slots_apart && class->public.element_size &&
	    object_length(place.object) >= LARGE_LENGTH &&
	    barrier_is_cheaper_whole(set, heap, place.object, object_size(place.object, header)))
		return false;
	block_flag_edge(place.object, target);
	if (!block_holds_young(target) && !cohort_is_white(heap->spaces.condemned, target) &&
	    !candidates_find(&heap->spaces, target))
		return true;
	if (!has_slots_apart)
		return false;
	/* A slot that refers to a young object of the same heap is remembered already. */
	before = class->trace ? NULL :
				pointers_target(tagging, place.object, place.slot,
						__atomic_load_n(place.slot, __ATOMIC_ACQUIRE));
	return (block_holds_young(before) &&
		*gc_is_shared_of(before) == *gc_is_shared_of(target)) ||
	       remembered_add_slot(set, place);
}

static ALWAYS_INLINE void barrier_store(struct remembered *set, struct fallow_heap *heap,
					struct fallow_object *object, const fallow_value *slot,
					fallow_value value)
{
	const struct class *class = object_class(object);
	const bool is_large = class->trace || (layout_slots(&class->element) &&
					       object_length(object) >= LARGE_LENGTH);

	if (unlikely(gc_block_of(object)->space == FALLOW_SPACE_SNAPSHOT))
		restored_barrier(set, object, slot,
				 pointers_target(&heap->tagging, object, slot, value));
	else if (!is_large ||
		 !barrier_store_to_large(set, heap,
					 (struct remembered_slot){ object, (fallow_value *)slot },
					 value))
		barrier_remember_in(set, heap, object);
	if (unlikely(remembered_count(set) * relaxed_load(&heap->mutators.thread_count) >
		     heap->roots.most_remembered) &&
	    !(relaxed_load(&heap->mutators.requests) & REQUEST_KINDS))
		heap->mutators.requests |= 1U << FALLOW_COLLECT_YOUNG;
}

/* The caller may have passed its attachment to any heap, so its store buffer is looked for. */
static NOINLINE void barrier_store_to_shared(struct fallow_heap *heap, struct fallow_object *object,
					     const fallow_value *slot, fallow_value value)
{
	struct mutator *mutator = world_find_mutator(heap->mutators.world);

	if (unlikely(!mutator))
		heap_lock(heap);
	barrier_store(mutator ? &mutator->stores : &heap->roots.remembered, heap, object, slot,
		      value);
	if (unlikely(!mutator))
		heap_unlock(heap);
}

void fallow_barrier_slow(UNUSED struct fallow_thread *thread, void *object,
			 const fallow_value *slot, fallow_value value)
{
	struct fallow_heap *heap = heap_of_block(gc_block_of(object));

	if (heap->kind.has_many_threads)
		barrier_store_to_shared(heap, object, slot, value);
	else
		barrier_store(&heap->roots.remembered, heap, object, slot, value);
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

/* memmove() may write a word in parts, and a marker would then read half a reference. */
static void barrier_move_words(volatile fallow_value *slots, const fallow_value *values,
			       size_t count)
{
	const bool is_backwards = (uintptr_t)slots > (uintptr_t)values;

	for (size_t i = 0; i < count; i++)
		slots[is_backwards ? count - 1 - i : i] = values[is_backwards ? count - 1 - i : i];
}

void fallow_copy(struct fallow_thread *thread, void *object, fallow_value *slots,
		 const fallow_value *values, size_t count)
{
	barrier_run(thread, object, slots, values, 1, count);
	if (unlikely(heap_of_block(gc_block_of(object))->spaces.condemned))
		barrier_move_words(slots, values, count);
	else if (count)
		memmove(slots, values, count * sizeof(*slots));
}

void fallow_fill(struct fallow_thread *thread, void *object, fallow_value *slots,
		 fallow_value value, size_t count)
{
	if (object_class(object)->has_pointers ||
	    value_object(&thread_of(thread)->heap->tagging, value))
		barrier_run(thread, object, slots, &value, 0, count);
	for (size_t i = 0; i < count; i++)
		slots[i] = value;
}

fallow_value fallow_load_weak(UNUSED struct fallow_thread *thread, const fallow_value *slot)
{
	return __atomic_load_n(slot, __ATOMIC_RELAXED);
}
