/* SPDX-License-Identifier: MIT */
/*
 * Changes an object's length or class where it is.
 *
 * Markers may be reading an old object, and the collector's lists may have the addresses of its slots. So the words
 * that an old array gives up become zeros, which are no reference, and stay its block's until the next old collection.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/checkers.h"
#include "base/error.h"
#include "base/kernel/geometry.h"
#include "heap/objects/move.h"
#include "heap/roots/barrier.h"
#include "heap/spaces/block.h"
#include "heap/spaces/poison.h"
#include "region/reclaim.h"

/* The hash cannot follow the elements down, since it would then lie where a slot has been. */
static int reshape_set_hash_aside(struct gc_block *block, struct fallow_object *array)
{
	const uint64_t hash = fallow_object_hash(array);
	struct table_entry *entry = NULL;

	heap_lock(heap_of_block(block));
	if (!block->hashes)
		block->hashes = calloc(1, sizeof(*block->hashes));
	if (block->hashes && (entry = table_add(block->hashes, (uintptr_t)array)))
		entry->value = hash;
	heap_unlock(heap_of_block(block));
	if (!entry)
		return -ENOMEM;
	__atomic_fetch_and(&array->header, ~(uintptr_t)HEADER_HASH_STORED, __ATOMIC_RELEASE);
	return 0;
}

static void reshape_give_up(const struct gc_block *block, const struct fallow_object *array,
			    struct span tail)
{
	if (block->is_huge) {
		if (tail.size >= OBJECT_MOVABLE_MAX)
			reclaim_pages(span_inside(tail, geometry_page()));
	} else if (block_holds_young(array)) {
		if (tail.size)
			object_make_gap(tail);
	} else {
		for (char *at = tail.start; at < span_end(tail); at += WORD)
			__atomic_store_n((uintptr_t *)(void *)at, 0, __ATOMIC_RELAXED);
	}
}

int fallow_shrink(struct fallow_thread *thread, void *array, size_t length)
{
	struct gc_block *block = block_of_argument(thread, array, __func__);
	struct fallow_error *error = &thread_of(thread)->error;
	const struct class *class = object_class(array);
	const struct span before = { array, fallow_object_size(array) };

	if (!class->public.element_size || length > object_length(array))
		return error_set(error, -EINVAL, "the %.100s at %p does not have %zu elements",
				 class->name, array, length);
	if (length == object_length(array))
		return 0;
	if (gc_block_is_immortal(block))
		return error_set(error, -EINVAL,
				 "the %.100s at %p is read-only or restored, and cannot shrink",
				 class->name, array);
	if ((object_header(array) & HEADER_HASH_STORED) && reshape_set_hash_aside(block, array))
		return error_set(error, -ENOMEM,
				 "no memory to keep the hash of an array that shrinks");
	relaxed_store(&heap_of_block(block)->spaces.has_shrunk_any, true);
	__atomic_store_n(&((struct fallow_array *)array)->length, length, __ATOMIC_RELAXED);
	checkers_allow(span_between(span_end(before) - WORD, span_end(before)));
	reshape_give_up(block, array,
			span_between(before.start + fallow_object_size(array), span_end(before)));
	if (checkers.watch_memory)
		poison_around(before, array);
	return 0;
}

static bool reshape_layouts_agree(const struct class *a, const struct class *b)
{
	return memcmp(&a->fixed, &b->fixed, sizeof(a->fixed)) == 0 &&
	       memcmp(&a->element, &b->element, sizeof(a->element)) == 0 && a->trace == b->trace &&
	       a->trace_range == b->trace_range && a->traces_in_pauses == b->traces_in_pauses;
}

static const char *reshape_class_fault(const struct gc_block *block, const struct class *from,
				       const struct class *to)
{
	if (from->fixed_size != to->fixed_size ||
	    from->public.element_size != to->public.element_size ||
	    ((from->public.header ^ to->public.header) & HEADER_PADDED))
		return "their sizes or alignments differ";
	if (block->space == FALLOW_SPACE_READ_ONLY)
		return "it is read-only";
	if (block->space == FALLOW_SPACE_SNAPSHOT &&
	    (!reshape_layouts_agree(from, to) || to->public.object))
		return "it is restored, and so keeps its layout and can have no class that is an object";
	if (to->public.object &&
	    !block_find_visible(heap_of_block(block), (uintptr_t)to->public.object))
		return "its heap may not refer to that class";
	return NULL;
}

/* Whether a concurrent cycle may be reading an old object's slots, or have them on its lists. */
static bool reshape_is_watched(const struct fallow_heap *heap, const struct fallow_object *object)
{
	return !block_holds_young(object) &&
	       (heap->spaces.condemned || heap->spaces.candidates.all);
}

/* A local heap's thread attaches to the shared one for as long as that takes. */
static int reshape_collect(struct thread *thread, struct fallow_heap *heap)
{
	struct fallow_thread *attached;
	int result;

	if (heap == thread->heap)
		return fallow_collect(&thread->public, FALLOW_COLLECT_OLD);
	if (thread->mutator->unparkable)
		return -EBUSY;
	attached = fallow_attach(heap, NULL);
	if (!attached)
		return -ENOMEM;
	thread_of(attached)->context->stack = thread->context->stack;
	result = fallow_collect(attached, FALLOW_COLLECT_OLD);
	fallow_detach(attached);
	return result;
}

/* The object is scanned as a stack is, for the words that are slots only of its next class. */
static int reshape_end_cycle(struct thread *thread, struct fallow_object *object,
			     const struct class *to)
{
	struct fallow_heap *heap = heap_of_block(gc_block_of(object));
	int result = 0;

	thread->held = object;
	thread->held_size = fallow_object_size(object);
	thread->allocating = to;
	while (!result && reshape_is_watched(heap, object))
		result = reshape_collect(thread, heap);
	thread->held = NULL;
	thread->held_size = 0;
	thread->allocating = NULL;
	return result;
}

/* The next young collection scans all of it, by its new class. */
static void reshape_remember(struct thread *thread, struct fallow_object *object,
			     bool is_remembered)
{
	const struct class *class = object_class(object);
	const struct fallow_heap *heap = heap_of_block(gc_block_of(object));

	if (heap->options.shared_heap)
		block_flag_edge(object, class->public.object);
	if (block_holds_young(object) || is_remembered ||
	    (!class->has_slots && !class->public.object))
		return;
	barrier_remember_new(thread, object);
}

int fallow_object_set_class(struct fallow_thread *public, void *object,
			    const struct fallow_class *type)
{
	const struct gc_block *block = block_of_argument(public, object, __func__);
	const struct class *from = object_class(object), *to = (const struct class *)type;
	const char *fault = reshape_class_fault(block, from, to);
	const bool layouts_agree = reshape_layouts_agree(from, to);
	uintptr_t *const word = &((struct fallow_object *)object)->header, header;
	struct thread *thread = thread_of(public);
	int result = fault ? -EINVAL : 0;

	if (!result && !layouts_agree && (result = reshape_end_cycle(thread, object, to)))
		fault = "its heap is being marked, and cannot be collected here";
	if (result)
		return error_set(&thread->error, result,
				 "the %.60s at %p cannot become a %.60s: %s", from->name, object,
				 to->name, fault);
	for (header = object_header(object); !__atomic_compare_exchange_n(
		     word, &header, (uintptr_t)to << HEADER_CLASS_SHIFT | (uint16_t)header, true,
		     __ATOMIC_RELEASE, __ATOMIC_RELAXED);)
		;
	if (!layouts_agree || to->public.object)
		reshape_remember(thread, object,
				 from->has_slots && heap_of_block(block)->kind.barrier_flag &&
					 !(header & HEADER_BARRIER));
	return 0;
}
