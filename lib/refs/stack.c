/* SPDX-License-Identifier: MIT */
/* Stacks of entries. A stack keeps its segments, so that a stale reference can be recognised. */
#include "refs/stack.h"

#include "base/message.h"

static struct fallow_ref_entry *ref_segment_end(struct ref_segment *segment)
{
	return segment->entries + REF_SEGMENT_ENTRIES;
}

bool ref_stack_extend(struct ref_stack *stack)
{
	struct ref_segment *last = ref_stack_segment(stack->now);
	struct ref_segment *next = last ? last->next : stack->first;

	ASSERT(stack->now.top == stack->now.limit);
	if (!next)
		next = ref_segment_create((uintptr_t)stack, last);
	if (!next)
		return false;
	if (!last)
		stack->first = next;
	stack->now = (struct fallow_scope){ next->entries, ref_segment_end(next) };
	return true;
}

size_t ref_stack_depth(struct fallow_scope place)
{
	const struct ref_segment *segment = ref_stack_segment(place);

	return segment ? segment->first_index + (size_t)(place.top - segment->entries) : 0;
}

bool ref_stack_unwind(struct ref_stack *stack, struct fallow_scope place)
{
	const struct ref_segment *target = ref_stack_segment(place);
	struct ref_segment *segment = ref_stack_segment(stack->now);
	struct fallow_ref_entry *entry = stack->now.top;

	if ((target && target->key != (uintptr_t)stack) ||
	    ref_stack_depth(place) > ref_stack_depth(stack->now))
		return false;
	for (size_t count = ref_stack_depth(stack->now) - ref_stack_depth(place); count--;) {
		if (entry == segment->entries) {
			segment = segment->previous;
			entry = ref_segment_end(segment);
		}
		(--entry)->check = REF_OUT_OF_SCOPE;
	}
	/* Staying in the first segment keeps the next scope on the inline path. */
	if (!target && stack->first)
		place = (struct fallow_scope){ stack->first->entries,
					       ref_segment_end(stack->first) };
	stack->now = place;
	return true;
}

void ref_stack_visit(const struct ref_stack *stack, ref_visit *visit, void *data)
{
	struct ref_segment *last = ref_stack_segment(stack->now);

	for (struct ref_segment *segment = last; segment; segment = segment->previous) {
		const struct fallow_ref_entry *end =
			segment == last ? stack->now.top : ref_segment_end(segment);

		for (struct fallow_ref_entry *entry = segment->entries; entry < end; entry++) {
			if (entry->check >= REF_VACANCY_COUNT)
				visit(&entry->value, data);
		}
	}
}

void ref_stack_destroy(struct ref_stack *stack)
{
	ref_segments_destroy(stack->first);
	*stack = (struct ref_stack){ 0 };
}
