/* SPDX-License-Identifier: MIT */
/* Local references: a stack divided into frames, each of which reuses the entries deleted from it. */
#ifndef FALLOW_REFS_LOCALS_H
#define FALLOW_REFS_LOCALS_H

#include "refs/stack.h"

struct ref_frame {
	struct fallow_scope base;
	struct fallow_ref_entry *free;
	struct ref_frame *outer;
};

/* All zeros is an empty one. Its key is its stack's. */
struct ref_locals {
	struct ref_stack stack;
	struct ref_frame frame; /* the innermost */
	struct ref_frame *spare;
};

/* NULL if the stack cannot grow. */
static inline struct fallow_ref_entry *ref_locals_take(struct ref_locals *locals)
{
	struct fallow_ref_entry *entry = locals->frame.free;

	if (!entry)
		return ref_stack_push(&locals->stack);
	locals->frame.free = (struct fallow_ref_entry *)entry->value;
	return entry;
}

struct ref_frame *ref_locals_frame_of(struct ref_locals *locals,
				      const struct fallow_ref_entry *entry);

static inline void ref_locals_put(struct ref_locals *locals, struct fallow_ref_entry *entry)
{
	struct ref_frame *frame = &locals->frame;

	/* An entry above the frame's base, and in the same segment, needs no search. */
	if (frame->outer && (entry < frame->base.top || entry >= frame->base.limit))
		frame = ref_locals_frame_of(locals, entry);
	entry->check = REF_DELETED;
	entry->value = (fallow_value)frame->free;
	frame->free = entry;
}

bool ref_locals_push_frame(struct ref_locals *locals);

/* False if only the first frame is left. */
bool ref_locals_pop_frame(struct ref_locals *locals);

void ref_locals_destroy(struct ref_locals *locals);

#endif
