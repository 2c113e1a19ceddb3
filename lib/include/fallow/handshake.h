/* SPDX-License-Identifier: MIT */
/*
 * Running a function on other threads, or while they are stopped: for interrupts, deoptimisation,
 * debuggers and patching code.
 *
 * Such a function may read and store to objects, and use the references of the thread that it is
 * given. It must return, and must not allocate, make a reference or reach a safepoint. The thread
 * cannot be cancelled meanwhile.
 */
#ifndef FALLOW_HANDSHAKE_H
#define FALLOW_HANDSHAKE_H

#include <fallow/thread.h>

FALLOW_BEGIN

/**
 * fallow_handshake() - Run a function for one of a heap's threads, or for each, and wait.
 * @heap: The heap. The caller need not be attached to it.
 * @target: One of its threads; or NULL for all that are attached now, to it or to its local heaps.
 * @function: Each thread runs it, and goes on, when it next polls, allocates by the slow path,
 *	collects or begins to block. For a thread that is in a blocking call, or is the caller, it is
 *	run by the caller, and that thread waits if need be.
 * @data: Passed to it.
 *
 * To every heap that the caller is attached to, this is a blocking call.
 *
 * Return: 0; -ESRCH if @target is not attached, or has detached first; or -EBUSY where collection of a
 * shared heap is forbidden.
 */
FALLOW_API int fallow_handshake(struct fallow_heap *heap, struct fallow_thread *target,
				void (*function)(struct fallow_thread *target, void *data),
				void *data);

/**
 * fallow_call_stopped() - Run a function while a heap's threads are stopped.
 * @thread: The calling thread. This is a safepoint. For a shared heap, its local heaps stop too.
 * @function: The function. The other threads are at safepoints or in blocking calls meanwhile.
 * @data: Passed to it.
 *
 * Return: 0, or -EBUSY where collection of a shared heap is forbidden.
 */
FALLOW_API int fallow_call_stopped(struct fallow_thread *thread,
				   void (*function)(struct fallow_thread *thread, void *data),
				   void *data);

/**
 * fallow_next_thread() - List the stopped threads, from the function of a fallow_call_stopped().
 * @thread: The calling thread, which is among them.
 * @previous: What this last returned, or NULL to begin.
 *
 * Return: the next, or NULL.
 */
FALLOW_API struct fallow_thread *fallow_next_thread(struct fallow_thread *thread,
						    struct fallow_thread *previous);

/**
 * fallow_thread_data() - Find a thread's word for the embedder.
 * @thread: The thread.
 *
 * Return: the word, which is NULL at first.
 */
FALLOW_API void **fallow_thread_data(struct fallow_thread *thread);

FALLOW_END

#endif
