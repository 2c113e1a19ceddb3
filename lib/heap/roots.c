/* SPDX-License-Identifier: MIT */
/* Finds a heap's roots, precise and conservative. */
#include "heap/roots.h"

#include <errno.h>

#include "heap/barrier.h"
#include "heap/code.h"
#include "heap/record.h"
#include "heap/restored.h"
#include "heap/walk.h"

struct stack_scan {
	struct fallow_heap *heap;
	enum fallow_collection kind;
	struct fallow_visitor *visitor; /* NULL while pinning */
};

static bool roots_may_skip(const struct fallow_context *context, enum fallow_collection kind)
{
	return kind == FALLOW_COLLECT_YOUNG && !context->has_run;
}

static void roots_pin_tract(struct tract *tract)
{
	tract->pinned_at = tract->heap->epoch;
	if (*tract_fate(tract) == TRACT_COPY)
		*tract_fate(tract) = TRACT_MARK;
}

static void roots_scan_word(const struct stack_scan *scan, uintptr_t word)
{
	/* Tags in the low bits leave it inside the object. Those in the high bits must go. */
	const uintptr_t address = word & scan->heap->tagging.address_mask;
	struct tract *tract = atlas_find(scan->heap, address);
	struct fallow_object *object;

	if (!tract || tract_is_immortal(tract))
		return;
	if (scan->visitor && tract->pinned_at != scan->heap->epoch)
		return;
	if (scan->kind == FALLOW_COLLECT_YOUNG &&
	    !barrier_is_young((void *)(tract->is_huge ? (uintptr_t)tract->span.start : address)))
		return;
	if (!scan->visitor)
		walk_index(tract);
	/* A tract that only fallow_pin() pinned may be met by a stack that has changed since. */
	object = tract->indexed_at == scan->heap->epoch ? walk_find(tract, (char *)address) : NULL;
	if (object && scan->visitor)
		scan->visitor->strong(scan->visitor, object, NULL);
	else if (object)
		roots_pin_tract(tract);
}

__attribute__((no_sanitize("address", "thread"))) static void
roots_scan_words(const struct stack_scan *scan, const uintptr_t *words, size_t count)
{
	const bool has_code =
		scan->heap->code && scan->visitor && scan->kind != FALLOW_COLLECT_YOUNG;

	for (size_t i = 0; i < count; i++) {
		roots_scan_word(scan, words[i]);
		if (has_code)
			code_visit_return_address(scan->heap, scan->visitor, words[i]);
	}
}

static void roots_scan_stacks_of(const struct stack_scan *scan, struct fallow_heap *user)
{
	struct list *link;

	if (!user->options.scan_stacks)
		return;
	list_for_each(link, &user->contexts) {
		const struct fallow_context *context =
			container_of(link, struct fallow_context, link);

		/* Even a stack that has not run may have been written, through a pointer. */
		if (!context->stack_pointer)
			continue;
		roots_scan_words(scan, context->registers, CONTEXT_SAVED_WORDS);
		roots_scan_words(
			scan, (uintptr_t *)context->stack_pointer,
			span_between(context->stack_pointer, span_end(context->stack)).size / WORD);
	}
}

static void roots_scan_stacks(const struct stack_scan *scan)
{
	heap_for_each_user(user, scan->heap)
		roots_scan_stacks_of(scan, user);
}

void roots_pin(struct fallow_heap *heap, enum fallow_collection kind)
{
	roots_scan_stacks(&(struct stack_scan){ heap, kind, NULL });
	table_for_each(pin, &heap->pins)
		roots_pin_tract(tract_of((void *)pin->key));
}

void roots_visit_pinned(struct fallow_heap *heap, enum fallow_collection kind,
			struct fallow_visitor *visitor)
{
	roots_scan_stacks(&(struct stack_scan){ heap, kind, visitor });
	table_for_each(pin, &heap->pins)
		visitor->strong(visitor, (struct fallow_object *)pin->key, NULL);
}

void roots_visit_own(struct fallow_heap *heap, enum fallow_collection kind,
		     struct fallow_visitor *visitor)
{
	struct list *link;

	/* First, so that it finds the bases of its derived pointers as they were. */
	if (heap->options.visit_roots)
		heap->options.visit_roots(visitor, heap->options.data);
	table_for_each(range, &heap->root_ranges) {
		for (size_t i = 0; i < range->value; i++)
			fallow_visit(visitor, (fallow_value *)range->key + i);
	}
	list_for_each(link, &heap->contexts) {
		const struct fallow_context *context =
			container_of(link, struct fallow_context, link);

		if (roots_may_skip(context, kind))
			continue;
		ref_stack_visit(&context->handles, visit_reference, visitor);
		ref_stack_visit(&context->locals.stack, visit_reference, visitor);
	}
	ref_globals_visit(&heap->globals,
			  kind == FALLOW_COLLECT_YOUNG ? REF_EXTENT_WRITTEN : REF_EXTENT_ALL,
			  visit_reference, visitor);
	if (kind != FALLOW_COLLECT_YOUNG)
		records_visit_due(heap, visitor);
	restored_visit(heap, kind, visitor);
	list_for_each(link, &heap->threads) {
		const struct class *allocating =
			container_of(link, struct thread, link)->allocating;

		if (allocating && allocating->public.object)
			visitor->strong(visitor, allocating->public.object, NULL);
	}
}

void roots_visit(struct fallow_heap *heap, enum fallow_collection kind,
		 struct fallow_visitor *visitor)
{
	heap_for_each_user(user, heap)
		roots_visit_own(user, kind, visitor);
}

int fallow_add_roots(struct fallow_thread *thread, fallow_value *slots, size_t count)
{
	struct fallow_heap *heap = thread_of(thread)->heap;
	struct table_entry *range;

	if (!slots)
		return count ? -EINVAL : 0;
	heap_lock(heap);
	range = table_add(&heap->root_ranges, (uintptr_t)slots);
	if (range)
		range->value = count;
	heap_unlock(heap);
	return range ? 0 : -ENOMEM;
}

int fallow_remove_roots(struct fallow_thread *thread, fallow_value *slots)
{
	struct fallow_heap *heap = thread_of(thread)->heap;
	struct table_entry *range;

	heap_lock(heap);
	range = table_find(&heap->root_ranges, (uintptr_t)slots);
	if (range)
		table_remove(&heap->root_ranges, range);
	heap_unlock(heap);
	return range ? 0 : -ENOENT;
}
