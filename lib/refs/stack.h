/* SPDX-License-Identifier: MIT */
/* Stacks of entries, for handles and local references. All zeros is an empty one. */
#ifndef FALLOW_REFS_STACK_H
#define FALLOW_REFS_STACK_H

#include "refs/segment.h"

struct ref_stack {
	struct fallow_scope now; /* the top, and the end of its segment */
	struct ref_segment *first;
};

/* Moves the top from the end of one segment to the start of the next. */
bool ref_stack_extend(struct ref_stack *stack);

/* NULL if the stack cannot grow. */
static inline struct fallow_ref_entry *ref_stack_push(struct ref_stack *stack)
{
	if (unlikely(stack->now.top == stack->now.limit) && !ref_stack_extend(stack))
		return NULL;
	return stack->now.top++;
}

/* The segment that a place in a stack is in, or NULL for the place before the first. */
static inline struct ref_segment *ref_stack_segment(struct fallow_scope place)
{
	return place.limit ? ref_segment_of(place.limit - 1) : NULL;
}

/* How many entries lie below @place. */
size_t ref_stack_depth(struct fallow_scope place);

/* Ends the entries above @place. False, with nothing done, if the stack does not reach it. */
bool ref_stack_unwind(struct ref_stack *stack, struct fallow_scope place);

void ref_stack_visit(const struct ref_stack *stack, ref_visit *visit, void *data);
void ref_stack_destroy(struct ref_stack *stack);

#endif
