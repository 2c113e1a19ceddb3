/* SPDX-License-Identifier: MIT */
/* Any word of a stack, or of a conservative range, may be an address inside an object. */
#include "heap/roots/pinned.h"

#include "base/checkers.h"
#include "heap/spaces/block.h"
#include "heap/spaces/code.h"
#include "heap/spaces/walk.h"

struct stack_scan {
	struct fallow_heap *heap;
	enum fallow_collection kind;
	struct fallow_visitor *visitor; /* NULL while pinning */
};

static void pinned_scan_word(const struct stack_scan *scan, uintptr_t word)
{
	/* Tags in the low bits leave it inside the object. Those in the high bits must go. */
	const uintptr_t address = word & scan->heap->tagging.address_mask;
	struct gc_block *block = gc_block_find(&scan->heap->blocks, address);
	/* Such a cycle moves nothing, and so has pinned nothing. */
	const bool is_concurrent = scan->kind == FALLOW_COLLECT_OLD && scan->heap->spaces.condemned;
	struct fallow_object *object;

	if (!block || gc_block_is_immortal(block) || block_is_dead_huge(block))
		return;
	object = (void *)(block->is_huge ? (uintptr_t)block->span.start : address);
	if (is_concurrent ? !cohort_is_white(scan->heap->spaces.condemned, object) :
			    scan->visitor && block->pinned_at != scan->heap->spaces.epoch)
		return;
	if (scan->kind == FALLOW_COLLECT_YOUNG && !block_holds_young(object))
		return;
	if (!scan->visitor || is_concurrent)
		walk_index(block);
	/* A stack may have changed since the pinning, and so point into a block that is pinned but not indexed. */
	object = block->indexed_at == scan->heap->spaces.epoch ? walk_find(block, (char *)address) :
								 NULL;
	if (object && scan->visitor)
		scan->visitor->strong(scan->visitor, object, NULL);
	else if (object)
		block->pinned_at = scan->heap->spaces.epoch;
}

/* Memcheck must not follow a word that was never written. */
UNCHECKED static uintptr_t pinned_read(const char *at)
{
	uintptr_t word = *(const uintptr_t *)(const void *)at;

	if (unlikely(checkers.is_valgrind)) {
		uintptr_t copy = word;

		checkers_allow(SPAN_OF(&copy));
		word = copy;
	}
	return word;
}

static ALWAYS_INLINE void pinned_scan_value(const struct stack_scan *scan, uintptr_t word)
{
	pinned_scan_word(scan, word);
	if (scan->heap->spaces.code && scan->visitor && scan->kind != FALLOW_COLLECT_YOUNG)
		code_visit_return_address(scan->heap, scan->visitor, word);
}

/* The frames of @fake, which may be NULL, are found through the words. */
static void pinned_scan_words(const struct stack_scan *scan, struct span span,
			      struct fake_stack *fake)
{
	span = span_inside(span, WORD);
	for (const char *at = span.start; at < span_end(span); at += WORD) {
		const uintptr_t word = pinned_read(at);
		const struct span frame =
			unlikely(fake) ? span_inside(checkers_fake_frame(fake, word), WORD) :
					 (struct span){ 0 };

		pinned_scan_value(scan, word);
		for (size_t offset = 0; offset < frame.size; offset += WORD)
			pinned_scan_value(scan, pinned_read(frame.start + offset));
	}
}

static void pinned_scan_stacks(const struct stack_scan *scan)
{
	checkers_look_away();
	heap_for_each_referrer(referrer, scan->heap) {
		table_for_each(range, &referrer->roots.conservative_ranges)
			pinned_scan_words(scan, (struct span){ (char *)range->key, range->value },
					  NULL);
		heap_for_each_thread(thread, referrer) {
			pinned_scan_word(scan, (uintptr_t)thread->held);
			if (thread->held_size)
				pinned_scan_words(
					scan,
					(struct span){ (char *)thread->held, thread->held_size },
					NULL);
		}
		if (!referrer->options.scan_stacks)
			continue;
		heap_for_each_context(context, referrer) {
			/* Even a stack that has not run may have been written, through a pointer. */
			if (!context->stack_pointer)
				continue;
			pinned_scan_words(scan, SPAN_OF(&context->registers), context->fake_stack);
			pinned_scan_words(
				scan,
				span_between(context->stack_pointer, span_end(context->stack)),
				context->fake_stack);
		}
	}
	checkers_look_back();
}

void pinned_find(struct fallow_heap *heap, enum fallow_collection kind)
{
	heap_assert_stopped(heap);
	pinned_scan_stacks(&(struct stack_scan){ heap, kind, NULL });
	table_for_each(pin, &heap->roots.pins)
		gc_block_of((void *)pin->key)->pinned_at = heap->spaces.epoch;
}

void pinned_visit(struct fallow_heap *heap, enum fallow_collection kind,
		  struct fallow_visitor *visitor)
{
	pinned_scan_stacks(&(struct stack_scan){ heap, kind, visitor });
	table_for_each(pin, &heap->roots.pins)
		visitor->strong(visitor, (struct fallow_object *)pin->key, NULL);
}
