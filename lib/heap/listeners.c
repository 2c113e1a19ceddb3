/* SPDX-License-Identifier: MIT */
/* Adds and removes listeners. */
#include <stdlib.h>

#include "base/kernel/inject.h"
#include "base/sized.h"
#include "heap/events.h"
#include "heap/mutators/stop.h"

int fallow_listener_add(struct fallow_thread *public, const struct fallow_listener *given,
			struct fallow_error *error)
{
	struct fallow_listener calls = { .size = sizeof(calls) };
	int result =
		sized_copy_in(&calls.size, given ? &given->size : NULL, "fallow_listener", error);
	struct thread *thread = thread_of(public);
	struct listener *listener;

	if (result)
		return result;
	listener = inject_failure(INJECT_MALLOC) ? NULL : malloc(sizeof(*listener));
	if (!listener)
		return error_set(error, -ENOMEM, "no memory for a listener");
	/* Stopping takes every thread's buffer, so none goes on allocating unheard. */
	stop_begin(thread);
	*listener = (struct listener){ calls, given, thread->heap->listeners.first };
	thread->heap->listeners.first = listener;
	thread->heap->listeners.of_allocations += calls.allocated != NULL;
	thread->heap->listeners.of_moves += calls.moved != NULL;
	stop_end(thread);
	return 0;
}

int fallow_listener_remove(struct fallow_thread *public, const struct fallow_listener *given)
{
	struct thread *thread = thread_of(public);
	struct listener **link = &thread->heap->listeners.first, *listener;

	stop_begin(thread);
	while ((listener = *link) && listener->name != given)
		link = &listener->next;
	if (listener) {
		*link = listener->next;
		thread->heap->listeners.of_allocations -= listener->calls.allocated != NULL;
		thread->heap->listeners.of_moves -= listener->calls.moved != NULL;
	}
	stop_end(thread);
	if (!listener)
		return -ENOENT;
	free(listener);
	return 0;
}
