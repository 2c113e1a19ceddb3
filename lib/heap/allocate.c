/* SPDX-License-Identifier: MIT */
/* The slow path of allocation, and the ladder that it climbs when memory runs short. */
#include <errno.h>

#include "base/error.h"
#include "base/message.h"
#include "base/settings.h"
#include "heap/barrier.h"
#include "heap/buffer.h"
#include "heap/collect.h"
#include "heap/sizing.h"
#include "region/upkeep.h"

#define STRESS_OLD_EVERY 8
#define STRESS_FULL_EVERY 32

struct allocation {
	struct thread *thread;
	enum fallow_space space;
	size_t size;
};

static struct fallow_object *allocation_try(const struct allocation *allocation, enum reach reach)
{
	return buffer_allocate(allocation->thread, allocation->space, allocation->size, reach);
}

static void allocation_stress(struct thread *thread)
{
	const uint32_t turn = (uint32_t)(thread->heap->totals.young_collections +
					 thread->heap->totals.old_collections +
					 thread->heap->totals.full_collections + 1);

	if (++thread->until_stress < settings.stress)
		return;
	thread->until_stress = 0;
	if (turn % STRESS_FULL_EVERY == 0)
		collect(thread, FALLOW_COLLECT_FULL);
	else
		collect(thread,
			turn % STRESS_OLD_EVERY ? FALLOW_COLLECT_YOUNG : FALLOW_COLLECT_OLD);
}

/* Each try sweeps all that is unswept before it gives up. */
static struct fallow_object *allocation_climb(const struct allocation *allocation)
{
	struct thread *thread = allocation->thread;
	struct fallow_object *object = allocation_try(allocation, REACH_COMFORT);

	if (!object) {
		collect(thread, sizing_next_collection(thread->heap, allocation->size));
		object = allocation_try(allocation, REACH_COMFORT);
	}
	if (!object)
		object = allocation_try(allocation, REACH_LIMIT);
	if (!object && !thread->forbidding) {
		collect(thread, FALLOW_COLLECT_FULL);
		upkeep_make_room();
		object = allocation_try(allocation, REACH_LIMIT);
	}
	return object;
}

static enum fallow_space allocation_blame(const struct allocation *allocation)
{
	const struct fallow_heap *heap = allocation->thread->heap;

	if (allocation->size > TRACT_OBJECT_MAX)
		return FALLOW_SPACE_HUGE;
	if (allocation->space == FALLOW_SPACE_YOUNG && sizing_old_is_full(heap))
		return FALLOW_SPACE_OLD;
	return allocation->space;
}

/* The class's object is a root throughout, since the class may have no instance yet. */
static struct fallow_object *allocation_at_safepoint(const struct allocation *allocation,
						     const struct class *class)
{
	struct thread *thread = allocation->thread;
	struct fallow_heap *heap = thread->heap;
	struct fallow_object *object;
	enum fallow_space blamed;

	/* The callback has returned or jumped out, unless this frame is inside its own. */
	if ((const char *)__builtin_frame_address(0) >= thread->reporting)
		thread->reporting = NULL;
	thread->allocating = class;
	if (settings.stress)
		allocation_stress(thread);
	fallow_safepoint(&thread->public);
	object = allocation_climb(allocation);
	thread->allocating = NULL;
	if (object)
		return object;
	blamed = allocation_blame(allocation);
	if (!sizing_begin_overshoot(heap, allocation->size))
		return NULL;

	/* If the callback never returns, the handle goes with the scope that it jumps out of. */
	if (heap->options.out_of_memory && !thread->reporting) {
		const struct fallow_scope scope = fallow_scope_open(&thread->public);

		if (class->public.object &&
		    !fallow_handle(&thread->public,
				   (uintptr_t) class->public.object | heap->tagging.tag)
			     .word)
			return NULL;
		thread->reporting = __builtin_frame_address(0);
		heap->options.out_of_memory(&thread->public, allocation->size, blamed,
					    heap->options.data);
		thread->reporting = NULL;
		fallow_scope_close(&thread->public, scope);
	}
	return allocation_try(allocation, REACH_LIMIT);
}

static int allocation_check(struct allocation *allocation, const struct class *class, size_t length,
			    unsigned int flags)
{
	struct fallow_error *error = &allocation->thread->error;
	size_t elements;

	if (unlikely(allocation->thread->heap->is_busy))
		message_abort("a callback of the collector's allocated an object of class %s",
			      class->name);
	if ((unsigned int)allocation->space >= HEAP_SPACE_COUNT ||
	    allocation->space == FALLOW_SPACE_HUGE)
		return error_set(
			error, -EINVAL,
			"objects are allocated in the young, old, non-movable or read-only space");
	if (flags & ~(unsigned int)FALLOW_ALLOCATE_TRY)
		return error_set(error, -EINVAL, "the allocation flags %#x are not known", flags);
	if (allocation->space == FALLOW_SPACE_READ_ONLY && class->public.object &&
	    tract_of(class->public.object)->rules != FALLOW_SPACE_READ_ONLY)
		return error_set(error, -EINVAL,
				 "class %.100s is mortal, so no instance can be read-only",
				 class->name);
	if (length && !class->public.element_size)
		return error_set(error, -EINVAL, "class %.100s has no elements", class->name);
	if (__builtin_mul_overflow(length, class->public.element_size, &elements) ||
	    elements > REGION_SIZE_MAX / 2)
		return error_set(error, -ENOMEM,
				 "%zu elements of class %.100s are more than any heap holds",
				 length, class->name);
	allocation->size = align_up(class->public.fixed_size + elements, WORD);
	return 0;
}

void *fallow_allocate_in(struct fallow_thread *thread, const struct fallow_class *type,
			 size_t length, enum fallow_space space, unsigned int flags)
{
	struct allocation allocation = { thread_of(thread), space, 0 };
	const struct class *class = (const struct class *)type;
	struct fallow_heap *heap = allocation.thread->heap;
	struct fallow_object *object;

	if (allocation_check(&allocation, class, length, flags))
		return NULL;
	if (flags & FALLOW_ALLOCATE_TRY)
		object = allocation_try(&allocation, REACH_LIMIT);
	else
		object = allocation_at_safepoint(&allocation, class);
	if (!object) {
		error_set(&allocation.thread->error, -ENOMEM,
			  "no room in the %s space for %zu bytes of class %.100s; the heap has %zu",
			  fallow_space_name(allocation_blame(&allocation)), allocation.size,
			  class->name, heap->committed);
		return NULL;
	}
	object->header = type->header;
	if (type->element_size)
		((struct fallow_array *)object)->length = length;
	/* It is born old, and its first stores may skip the barrier. */
	if (space != FALLOW_SPACE_YOUNG && space != FALLOW_SPACE_READ_ONLY && class->has_slots)
		barrier_remember(heap, object);
	upkeep_poll(CALLER, true);
	return object;
}
