/* SPDX-License-Identifier: MIT */
/*
 * A thread's side of handshakes. It *owes* one until it has run the function at a safepoint, or the asker has *claimed*
 * it in a blocking call and run the function for it. A thread sets its state and then reads whether it owes; the
 * asker sets that and then reads the state.
 *
 * What the asker has set is stamped with the process's count of forks, and so means nothing in a child that lacks it.
 */
#ifndef FALLOW_HEAP_MUTATORS_HANDSHAKEE_H
#define FALLOW_HEAP_MUTATORS_HANDSHAKEE_H

#include "heap/heap.h"

static inline struct handshake *handshake_of(struct fallow_heap *heap)
{
	return &(heap->options.shared_heap ?: heap)->mutators.handshake;
}

/* A lock that a fork breaks. */
void handshake_lock(_Atomic unsigned int *word);
void handshake_unlock(_Atomic unsigned int *word);

typedef void handshake_function(struct fallow_thread *target, void *data);

/* Calls the embedder's @function, during which the calling thread cannot be cancelled. */
void handshake_call(struct thread *thread, handshake_function *function, void *data);
bool handshake_is_calling(void);

/* For the asker, which holds the list that @thread is on. */
void handshakee_ask(struct thread *thread);
void handshakee_serve_if_blocking(struct thread *thread);

/* For the thread itself. The last is for one that detaches, with that list held. */
void handshakee_serve(struct thread *thread);
void handshakee_begin_blocking(struct thread *thread);
void handshakee_end_blocking(struct thread *thread);
void handshakee_leave(struct thread *thread);

/* For a safepoint that does not go by way of fallow_safepoint(). */
static inline void handshakee_poll(struct thread *thread)
{
	if (unlikely(relaxed_load(&thread->heap->mutators.requests) & REQUEST_HANDSHAKE))
		handshakee_serve(thread);
}

#endif
