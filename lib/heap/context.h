/* SPDX-License-Identifier: MIT */
/* Contexts, and stopping a thread in one so that the heap can be examined. */
#ifndef FALLOW_HEAP_CONTEXT_H
#define FALLOW_HEAP_CONTEXT_H

#include "heap/heap.h"

/* Gives a thread that is attaching a context of its own. */
int context_attach(struct thread *thread, struct fallow_error *error);
void context_detach(struct thread *thread);

/* Frees the contexts that are left when a heap is destroyed. */
void contexts_destroy(struct fallow_heap *heap);

/* Records the calling thread's handles, stack and registers, and makes the heap walkable. */
void context_stop(struct thread *thread);
void context_resume(struct thread *thread);

/* The handle stack's top is in the public struct, and these copy it out of there and back. */
static inline struct ref_stack *context_take_handles(struct thread *thread)
{
	thread->context->handles.now =
		(struct fallow_scope){ thread->public.handle_top, thread->public.handle_limit };
	return &thread->context->handles;
}

static inline void context_publish_handles(struct thread *thread)
{
	thread->public.handle_top = thread->context->handles.now.top;
	thread->public.handle_limit = thread->context->handles.now.limit;
}

#endif
