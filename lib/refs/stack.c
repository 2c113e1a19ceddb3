/* SPDX-License-Identifier: MIT */
/* Stacks of entries. A stack keeps its chunks, so that a stale reference can be told as one. */
#include "refs/stack.h"

static struct fallow_ref_entry *ref_chunk_end(struct ref_chunk *chunk)
{
	return chunk->entries + REF_CHUNK_ENTRIES;
}

bool ref_stack_extend(struct ref_stack *stack)
{
	struct ref_chunk *last = ref_stack_chunk(stack->now);
	struct ref_chunk *next = last ? last->next : stack->first;

	if (!next)
		next = ref_chunk_create((uintptr_t)stack, last);
	if (!next)
		return false;
	if (!last)
		stack->first = next;
	stack->now = (struct fallow_scope){ next->entries, ref_chunk_end(next) };
	return true;
}

size_t ref_stack_depth(struct fallow_scope place)
{
	const struct ref_chunk *chunk = ref_stack_chunk(place);

	return chunk ? chunk->first_index + (size_t)(place.top - chunk->entries) : 0;
}

bool ref_stack_unwind(struct ref_stack *stack, struct fallow_scope place)
{
	const struct ref_chunk *target = ref_stack_chunk(place);
	struct ref_chunk *chunk = ref_stack_chunk(stack->now);
	struct fallow_ref_entry *entry = stack->now.top;

	if ((target && target->key != (uintptr_t)stack) ||
	    ref_stack_depth(place) > ref_stack_depth(stack->now))
		return false;
	for (size_t count = ref_stack_depth(stack->now) - ref_stack_depth(place); count--;) {
		if (entry == chunk->entries) {
			chunk = chunk->previous;
			entry = ref_chunk_end(chunk);
		}
		(--entry)->check = REF_OUT_OF_SCOPE;
	}
	/* Staying in the first chunk keeps the next scope on the inline path. */
	if (!target && stack->first)
		place = (struct fallow_scope){ stack->first->entries, ref_chunk_end(stack->first) };
	stack->now = place;
	return true;
}

void ref_stack_visit(const struct ref_stack *stack, ref_visit *visit, void *data)
{
	struct ref_chunk *last = ref_stack_chunk(stack->now);

	for (struct ref_chunk *chunk = last; chunk; chunk = chunk->previous) {
		const struct fallow_ref_entry *end =
			chunk == last ? stack->now.top : ref_chunk_end(chunk);

		for (struct fallow_ref_entry *entry = chunk->entries; entry < end; entry++) {
			if (entry->check >= REF_VACANCY_COUNT)
				visit(&entry->value, data);
		}
	}
}

void ref_stack_destroy(struct ref_stack *stack)
{
	ref_chunks_destroy(stack->first);
	*stack = (struct ref_stack){ 0 };
}
