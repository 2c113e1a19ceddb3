/* SPDX-License-Identifier: MIT */
/* Finds a heap's precise roots. */
#include "heap/roots/roots.h"

#include <errno.h>

#include "base/kernel/clock.h"
#include "heap/roots/pinned.h"
#include "heap/roots/records.h"
#include "heap/spaces/block.h"
#include "heap/spaces/restored.h"

static void roots_visit_context(struct fallow_context *context, struct fallow_visitor *visitor)
{
	ref_stack_visit(&context->handles, visit_reference, visitor);
	ref_stack_visit(&context->locals.stack, visit_reference, visitor);
}

static void roots_visit_extent(struct fallow_heap *heap, enum fallow_collection kind,
			       enum ref_extent extent, struct fallow_visitor *visitor)
{
	heap_assert_stopped(heap);
	/* The callback comes first, so that it finds the bases of its derived pointers as they were. */
	if (heap->options.visit_roots)
		heap->options.visit_roots(visitor, heap->options.data);
	table_for_each(range, &heap->roots.root_ranges) {
		for (size_t i = 0; i < range->value; i++)
			fallow_visit(visitor, (fallow_value *)range->key + i);
	}
	heap_for_each_context(context, heap) {
		if (extent == REF_EXTENT_ALL || (context->has_run & extent))
			roots_visit_context(context, visitor);
	}
	ref_globals_visit(&heap->roots.globals, extent, visit_reference, visitor);
	if (kind != FALLOW_COLLECT_YOUNG)
		records_visit_due(heap, visitor);
	/* A local heap's chunks are flagged as having young objects only until that heap collects. */
	restored_visit(heap, heap == visitor->heap ? kind : FALLOW_COLLECT_OLD, visitor);
	heap_for_each_thread(thread, heap) {
		if (thread->allocating && thread->allocating->public.object)
			visitor->strong(visitor, thread->allocating->public.object, NULL);
	}
}

void roots_visit_own(struct fallow_heap *heap, enum fallow_collection kind,
		     struct fallow_visitor *visitor)
{
	roots_visit_extent(heap, kind, roots_extent(visitor->heap, heap, kind), visitor);
}

void roots_visit(struct fallow_heap *heap, enum fallow_collection kind,
		 struct fallow_visitor *visitor)
{
	heap_for_each_referrer(referrer, heap)
		roots_visit_own(referrer, kind, visitor);
}

void roots_begin_marking(struct roots *roots)
{
	roots->cycles++;
	roots->unvisited_globals = roots->globals.first;
	roots->unsorted_weak_globals = roots->weak_globals.first;
}

bool roots_visit_unchanged(struct fallow_heap *heap, struct fallow_visitor *visitor,
			   uint64_t deadline)
{
	struct roots *roots = &heap->roots;

	while (roots->unvisited_globals) {
		ref_globals_visit_segment(&roots->globals, roots->unvisited_globals, REF_EXTENT_ALL,
					  visit_reference, visitor);
		roots->unvisited_globals = roots->unvisited_globals->next;
		if (clock_now() > deadline)
			return false;
	}
	heap_for_each_context(context, heap) {
		if (context->marked_in == roots->cycles)
			continue;
		roots_visit_context(context, visitor);
		context->marked_in = roots->cycles;
		if (clock_now() > deadline)
			return false;
	}
	return true;
}

void roots_visit_changing(struct fallow_heap *heap, struct fallow_visitor *visitor)
{
	pinned_visit(heap, FALLOW_COLLECT_OLD, visitor);
	heap_for_each_referrer(referrer, heap)
		roots_visit_extent(referrer, FALLOW_COLLECT_OLD,
				   referrer == heap ? REF_EXTENT_WRITTEN : REF_EXTENT_ALL, visitor);
}

static void roots_doubt_if_white(fallow_value *slot, void *data)
{
	const struct fallow_heap *heap = data;

	if (cohort_is_white(heap->spaces.condemned, value_object(&heap->tagging, *slot)))
		ref_globals_doubt(slot);
}

bool roots_find_doubtful(struct fallow_heap *heap)
{
	struct roots *roots = &heap->roots;
	struct ref_segment *segment = roots->unsorted_weak_globals;

	if (segment) {
		ref_globals_visit_segment(&roots->weak_globals, segment, REF_EXTENT_DOUBTFUL,
					  roots_doubt_if_white, heap);
		roots->unsorted_weak_globals = segment->next;
	}
	return !roots->unsorted_weak_globals;
}

void roots_forget_young(struct fallow_heap *heap)
{
	heap_for_each_referrer(referrer, heap) {
		heap_for_each_context(context, referrer) {
			if (!context->is_current)
				context->has_run &=
					~roots_extent(heap, referrer, FALLOW_COLLECT_YOUNG);
		}
	}
}

static int roots_add_range(struct fallow_heap *heap, struct table *ranges, const void *start,
			   size_t length)
{
	struct table_entry *range;

	if (!start)
		return length ? -EINVAL : 0;
	heap_lock(heap);
	range = table_add(ranges, (uintptr_t)start);
	if (range)
		range->value = length;
	heap_unlock(heap);
	return range ? 0 : -ENOMEM;
}

static int roots_remove_range(struct fallow_heap *heap, struct table *ranges, const void *start)
{
	struct table_entry *range;

	heap_lock(heap);
	range = table_find(ranges, (uintptr_t)start);
	if (range)
		table_remove(ranges, range);
	heap_unlock(heap);
	return range ? 0 : -ENOENT;
}

int fallow_add_roots(struct fallow_thread *thread, fallow_value *slots, size_t count)
{
	struct fallow_heap *heap = thread_of(thread)->heap;

	return roots_add_range(heap, &heap->roots.root_ranges, slots, count);
}

int fallow_remove_roots(struct fallow_thread *thread, fallow_value *slots)
{
	struct fallow_heap *heap = thread_of(thread)->heap;

	return roots_remove_range(heap, &heap->roots.root_ranges, slots);
}

int fallow_add_conservative_roots(struct fallow_thread *thread, const void *start, size_t size)
{
	struct fallow_heap *heap = thread_of(thread)->heap;

	if (size > PTRDIFF_MAX)
		return -EINVAL;
	return roots_add_range(heap, &heap->roots.conservative_ranges, start, size);
}

int fallow_remove_conservative_roots(struct fallow_thread *thread, const void *start)
{
	struct fallow_heap *heap = thread_of(thread)->heap;

	return roots_remove_range(heap, &heap->roots.conservative_ranges, start);
}
