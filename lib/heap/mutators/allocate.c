/* SPDX-License-Identifier: MIT */
/* The slow path of allocating objects and their machine code, and what it tries when memory runs short. */
#include <errno.h>
#include <fallow/jit.h>

#include "base/error.h"
#include "base/probe.h"
#include "base/settings.h"
#include "heap/collectors/assist.h"
#include "heap/collectors/collect.h"
#include "heap/collectors/runway.h"
#include "heap/collectors/schedule.h"
#include "heap/dump/graph.h"
#include "heap/events.h"
#include "heap/mutators/buffer.h"
#include "heap/mutators/stop.h"
#include "heap/objects/padding.h"
#include "heap/roots/barrier.h"
#include "heap/roots/records.h"
#include "heap/spaces/block.h"
#include "heap/spaces/code.h"
#include "heap/spaces/limits.h"
#include "heap/spaces/poison.h"
#include "heap/spaces/sweep.h"
#include "profile/window.h"
#include "region/purge.h"

#define STRESS_OLD_EVERY 8
#define STRESS_STOP_CYCLES_EVERY 256

/* How often a thread that needs a full collection first sees what another's has freed. */
#define DEFERRALS_MAX 4

struct allocation {
	struct thread *thread;
	enum fallow_space space;
	size_t size;
	bool is_thrashing; /* there may be room, but collecting for it takes nearly all the time */
};

static struct fallow_object *allocation_try(const struct allocation *allocation,
					    enum urgency urgency)
{
	struct thread *thread = allocation->thread;
	struct fallow_object *object;

	do
		object = buffer_allocate(thread, allocation->space, allocation->size, urgency);
	while (!object && assist_sweep_for_room(thread->heap, allocation->size, urgency));
	return object;
}

/* A young collection shows a missed barrier, and only a full one moves every object. A concurrent cycle is left to go on. */
static void allocation_stress(struct thread *thread)
{
	const struct gc_pacer *pacer = &thread->heap->pacer;
	const uint64_t collections = gc_pacer_collections(pacer);

	if (++thread->until_stress < settings.stress)
		return;
	thread->until_stress = 0;
	collect(thread,
		collections / 2 % STRESS_OLD_EVERY == STRESS_OLD_EVERY - 1 &&
				!runway_is_stressed(thread->heap) ?
			FALLOW_COLLECT_OLD :
			FALLOW_COLLECT_YOUNG,
		collections);
	if (!runway_is_stressed(thread->heap) || !((collections + 1) % STRESS_STOP_CYCLES_EVERY))
		collect(thread, FALLOW_COLLECT_FULL, gc_pacer_collections(pacer));
}

/*
 * The nursery cannot use small holes, and the stacks of many threads may pin every block so that compaction cannot
 * gather them. A shared heap fills them with old objects, which puts off an old collection.
 */
static struct fallow_object *allocation_try_small_holes(struct allocation *allocation)
{
	struct fallow_object *object = NULL;

	if (allocation->thread->heap->kind.has_many_threads &&
	    allocation->space == FALLOW_SPACE_YOUNG && allocation->size < SWEEP_YOUNG_HOLE_MIN)
		object = buffer_allocate(allocation->thread, FALLOW_SPACE_OLD, allocation->size,
					 URGENCY_SOFT_LIMIT);
	if (object)
		allocation->space = FALLOW_SPACE_OLD;
	return object;
}

/* Each try looks through all the holes before it gives up. */
static struct fallow_object *allocation_try_after_collecting(struct allocation *allocation)
{
	struct fallow_object *object;

	if (allocation->is_thrashing)
		return NULL;
	object = allocation_try(allocation, URGENCY_SOFT_LIMIT);
	if (!object)
		object = allocation_try(allocation, URGENCY_HARD_LIMIT);
	return object ? object : allocation_try_small_holes(allocation);
}

/* Tries to allocate before other threads can take the room. If one of them collects first, that may be enough. */
static struct fallow_object *allocation_collect_fully(struct allocation *allocation)
{
	struct thread *thread = allocation->thread;
	struct fallow_object *object;

	for (size_t deferrals = 0;
	     !stop_begin_pause(thread, deferrals < DEFERRALS_MAX ?
					       gc_pacer_collections(&thread->heap->pacer) :
					       UINT64_MAX);
	     deferrals++) {
		if ((object = allocation_try_after_collecting(allocation)))
			return object;
	}
	allocation->is_thrashing = collect_fully_for_room(thread->heap);
	purge_make_room();
	object = allocation_try_after_collecting(allocation);
	collect_finish(thread);
	return object;
}

static struct fallow_object *allocation_try_harder(struct allocation *allocation)
{
	struct thread *thread = allocation->thread;
	struct fallow_object *object = allocation_try(allocation, URGENCY_SOFT_LIMIT);
	enum fallow_collection kind;
	bool is_cramped;

	if (object)
		return object;
	heap_lock(thread->heap);
	is_cramped = schedule_is_cramped(thread->heap, allocation->size);
	kind = schedule_choose(thread->heap, allocation->size);
	heap_unlock(thread->heap);
	if (is_cramped)
		object = allocation_try_small_holes(allocation);
	for (; !object && !allocation->is_thrashing && kind < FALLOW_COLLECT_FULL; kind++) {
		allocation->is_thrashing = collect_for_room(thread, kind);
		object = allocation_try_after_collecting(allocation);
	}
	return object || allocation->is_thrashing || stop_is_forbidden(thread) ?
		       object :
		       allocation_collect_fully(allocation);
}

static enum fallow_space allocation_blame(const struct allocation *allocation)
{
	const struct fallow_heap *heap = allocation->thread->heap;

	if (allocation->size >= OBJECT_HUGE_SPACE_MIN)
		return FALLOW_SPACE_HUGE;
	if (allocation->space == FALLOW_SPACE_YOUNG && limits_old_is_full(heap))
		return FALLOW_SPACE_OLD;
	return allocation->space;
}

/* The class's object is a root throughout, since the class may have no instance yet. */
static struct fallow_object *allocation_at_safepoint(struct allocation *allocation,
						     const struct class *class)
{
	struct thread *thread = allocation->thread;
	struct fallow_heap *heap = thread->heap;
	struct fallow_object *object;
	enum fallow_space blamed;
	bool is_first;

	/* The out-of-memory callback has returned or jumped out, unless this call is nested in it. */
	if ((const char *)__builtin_frame_address(0) >= thread->reporting)
		thread->reporting = NULL;
	thread->allocating = class;
	if (FALLOW_CHECKED || unlikely(thread->is_blocking))
		stop_require_allowed(thread);
	if (settings.stress)
		allocation_stress(thread);
	fallow_safepoint(&thread->public);
	if (unlikely(thread->unassisted) && assist_cycle(thread))
		collect(thread, FALLOW_COLLECT_YOUNG, gc_pacer_collections(&heap->pacer));
	object = allocation_try_harder(allocation);
	if (!object && !stop_is_forbidden(thread))
		graph_dump_at_exhaustion(thread);
	thread->allocating = NULL;
	if (object)
		return object;
	blamed = allocation_blame(allocation);
	PROBE2(out_of_memory, allocation->size, (int)blamed);
	heap_lock(heap);
	is_first = limits_begin_overshoot(heap, allocation->size);
	heap_unlock(heap);

	/* If the callback never returns, the handle goes with the scope that it jumps out of. */
	if (is_first && heap->options.out_of_memory && !thread->reporting) {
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
	} else if (allocation->is_thrashing) {
		return NULL;
	}
	return allocation_try(allocation, URGENCY_HARD_LIMIT);
}

static int allocation_check(struct allocation *allocation, const struct class *class, size_t length,
			    unsigned int flags)
{
	struct fallow_error *error = &allocation->thread->error;
	size_t elements;

	if (unlikely(allocation->thread->heap->mutators.is_busy))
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
	    !gc_block_is_immortal(gc_block_of(class->public.object)))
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
	allocation->size = align_up(class->fixed_size + elements, WORD);
	return 0;
}

/* Puts an object with HEADER_PADDED in the @room that has been taken for it. */
static struct fallow_object *allocation_pad(const struct allocation *allocation, struct span room,
					    size_t size)
{
	char *const object = room.size > OBJECT_MOVABLE_MAX ? room.start : padding_skip(room.start);

	if (allocation->space != FALLOW_SPACE_YOUNG || room.size > OBJECT_MOVABLE_MAX)
		return (struct fallow_object *)object;
	if (object > room.start)
		object_make_gap(span_between(room.start, object));
	if (object + size < span_end(room))
		object_make_gap(span_between(object + size, span_end(room)));
	return (struct fallow_object *)object;
}

static struct fallow_object *allocate(struct thread *thread, const struct fallow_class *type,
				      size_t length, enum fallow_space space, unsigned int flags,
				      uintptr_t header, struct caller caller)
{
	struct allocation allocation = { thread, space, 0, false };
	const struct class *class = (const struct class *)type;
	struct fallow_heap *heap = thread->heap;
	struct fallow_object *object;
	struct span room;
	size_t size;

	if (allocation_check(&allocation, class, length, flags))
		return NULL;
	header |= checkers.watch_memory ? HEADER_PADDED : 0;
	size = allocation.size;
	allocation.size += padding_size(header);
	if (flags & FALLOW_ALLOCATE_TRY)
		object = allocation_try(&allocation, URGENCY_HARD_LIMIT);
	else
		object = allocation_at_safepoint(&allocation, class);
	if (!object) {
		error_set(&thread->error, -ENOMEM,
			  "no room in the %s space for %zu bytes of class %.100s%s",
			  fallow_space_name(allocation_blame(&allocation)), size, class->name,
			  allocation.is_thrashing ? ": collections free next to nothing" : "");
		return NULL;
	}
	room = (struct span){ (char *)object, allocation.size };
	if (unlikely(header & HEADER_PADDED))
		object = allocation_pad(&allocation, room, size);
	object->header = header;
	if (type->element_size)
		((struct fallow_array *)object)->length = length;
	if (unlikely(checkers.watch_memory))
		poison_around(room, object);
	if (allocation.space != FALLOW_SPACE_YOUNG && space != FALLOW_SPACE_READ_ONLY &&
	    ((class->has_slots && heap->kind.barrier_flag) ||
	     cohort_is_white(heap->spaces.condemned, type->object)))
		barrier_remember_new(thread, object);
	if (heap->options.shared_heap)
		block_flag_edge(object, type->object);
	if (unlikely(thread->has_sample))
		records_add_sample(heap, object, sample_take(allocation.size, caller, class->name));
	events_tell(heap, allocated, object, size, type, fallow_space_of(object));
	return object;
}

void *fallow_allocate_in(struct fallow_thread *thread, const struct fallow_class *type,
			 size_t length, enum fallow_space space, unsigned int flags)
{
	void *object =
		allocate(thread_of(thread), type, length, space, flags, type->header, CALLER);

	window_poll(CALLER, true);
	purge_poll(CALLER, true);
	return object;
}

/* It has a frame of its own, so that profiles name fallow_allocate_code(). */
static NOINLINE struct fallow_object *allocate_code_object(struct thread *thread,
							   const struct fallow_class *type,
							   size_t length, unsigned int flags)
{
	return allocate(thread, type, length, FALLOW_SPACE_NON_MOVABLE, flags,
			type->header | HEADER_CODE, CALLER);
}

/* It reserves before other threads can take the room. Their collections may have kept code that this one does not. */
static struct fallow_code *allocate_code_after_collecting(struct thread *thread,
							  struct fallow_code_scope *scope,
							  size_t size, const char *name,
							  struct fallow_error *error)
{
	struct fallow_code *code;

	if (stop_is_forbidden(thread))
		return NULL;
	stop_begin_pause(thread, UINT64_MAX);
	collect_while_stopped(thread->heap, FALLOW_COLLECT_OLD);
	code = fallow_code_reserve(scope, size, name, error);
	collect_finish(thread);
	return code;
}

struct fallow_code *fallow_reserve_code(struct fallow_thread *public,
					struct fallow_code_scope *scope, size_t size,
					const char *name)
{
	struct thread *thread = thread_of(public);
	struct fallow_code *code;
	struct fallow_error error;

	if (!code_is_in(thread->heap, scope->space)) {
		error_set(&thread->error, -EINVAL, "the scope is not in this heap's code space");
		return NULL;
	}
	code = fallow_code_reserve(scope, size, name, &error);
	if (!code && error.code == ENOMEM)
		code = allocate_code_after_collecting(thread, scope, size, name, &error);
	if (!code)
		thread->error = error;
	return code;
}

void *fallow_allocate_code(struct fallow_thread *public, const struct fallow_class *type,
			   size_t length, struct fallow_code *code, unsigned int flags)
{
	struct thread *thread = thread_of(public);
	struct fallow_heap *heap = thread->heap;
	struct fallow_object *object;
	struct blob *blob;

	if (!code || !code_is_in(heap, blob_of(code)->space) ||
	    relaxed_load(&blob_of(code)->state) != BLOB_PUBLISHED) {
		error_set(&thread->error, -EINVAL,
			  "a code object needs a published block of its heap's that has no object");
		return NULL;
	}
	object = allocate_code_object(thread, type, length, flags);
	if (!object)
		return NULL;
	blob = blob_of(code);
	code->owner = object;
	/* Pairs with the acquire in code_is_owned(), on a thread that collects another heap. */
	atomic_store_explicit(&blob->state, BLOB_OWNED, memory_order_release);
	heap_lock(heap);
	list_push_back(&heap->spaces.code->blobs, &blob->link);
	heap_unlock(heap);
	records_charge(thread, heap, 0, blob_span(blob).size);
	return object;
}
