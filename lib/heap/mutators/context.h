/* SPDX-License-Identifier: MIT */
/* Contexts, and recording where a thread is in one. */
#ifndef FALLOW_HEAP_MUTATORS_CONTEXT_H
#define FALLOW_HEAP_MUTATORS_CONTEXT_H

#include "heap/heap.h"

/* Gives a thread that is attaching a context of its own. */
int context_attach(struct thread *thread, struct fallow_error *error);
void context_detach(struct thread *thread);

/* Frees the contexts that are left when a heap is destroyed. */
void contexts_destroy(struct fallow_heap *heap);

/* Copies the frames below @caller, which hold the spilled registers and will be gone when the stack is scanned. */
void context_save_frames(struct fallow_context *context, char *caller);

/* Records the stack of the enclosing function's caller, and every register in which that may keep a reference. */
#define CONTEXT_SAVE_STACK(context)                                                \
	do {                                                                       \
		__builtin_unwind_init();                                           \
		if ((context)->heap->options.scan_stacks && (context)->stack.size) \
			context_save_frames(context, __builtin_dwarf_cfa());       \
	} while (0)

/* The tops of the context's stacks of references are in the public struct. These copy them out of it and back. */
static inline struct fallow_context *context_take(struct thread *thread)
{
	const struct fallow_thread *public = &thread->public;

	thread->context->handles.now =
		(struct fallow_scope){ public->handle_top, public->handle_limit };
	thread->context->locals.stack.now =
		(struct fallow_scope){ public->local_top, public->local_limit };
	return thread->context;
}

static inline void context_publish(struct thread *thread)
{
	const struct fallow_context *context = thread->context;

	thread->public.handle_top = context->handles.now.top;
	thread->public.handle_limit = context->handles.now.limit;
	thread->public.local_top = context->locals.stack.now.top;
	thread->public.local_limit = context->locals.stack.now.limit;
	thread->public.local_floor = context->locals.frame.base.top;
}

#endif
