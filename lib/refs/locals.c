/* SPDX-License-Identifier: MIT */
/* Frames of local references. */
#include "refs/locals.h"

#include <stdlib.h>

#include "base/kernel/inject.h"
#include "base/message.h"

struct ref_frame *ref_locals_frame_of(struct ref_locals *locals,
				      const struct fallow_ref_entry *entry)
{
	const struct ref_segment *segment = ref_segment_of(entry);
	const size_t index = segment->first_index + (size_t)(entry - segment->entries);
	struct ref_frame *frame = &locals->frame;

	ASSERT(segment->key == (uintptr_t)&locals->stack);
	while (index < ref_stack_depth(frame->base))
		frame = frame->outer;
	return frame;
}

bool ref_locals_push_frame(struct ref_locals *locals)
{
	struct ref_frame *outer = locals->spare;

	if (outer)
		locals->spare = outer->outer;
	else if (!inject_failure(INJECT_MALLOC))
		outer = malloc(sizeof(*outer));
	if (!outer)
		return false;
	*outer = locals->frame;
	locals->frame = (struct ref_frame){ .base = locals->stack.now, .outer = outer };
	return true;
}

bool ref_locals_pop_frame(struct ref_locals *locals)
{
	struct ref_frame *outer = locals->frame.outer;

	if (!outer)
		return false;
	ref_stack_unwind(&locals->stack, locals->frame.base);
	locals->frame = *outer;
	outer->outer = locals->spare;
	locals->spare = outer;
	return true;
}

static void ref_frames_free(struct ref_frame *frame)
{
	while (frame) {
		struct ref_frame *outer = frame->outer;

		free(frame);
		frame = outer;
	}
}

void ref_locals_destroy(struct ref_locals *locals)
{
	ref_frames_free(locals->frame.outer);
	ref_frames_free(locals->spare);
	ref_stack_destroy(&locals->stack);
}
