/* SPDX-License-Identifier: MIT */
/* Attaches threads to heaps, and detaches them, at the latest when they exit. */
#include "heap/attach.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/loader/libc.h"
#include "base/loader/loader.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "heap/buffer.h"
#include "heap/stop.h"

THREAD_LOCAL struct thread *attachments;

static pthread_key_t exit_key;
static bool has_exit_key;

struct runner *attach_find_runner(const struct world *world)
{
	for (const struct thread *thread = attachments; thread; thread = thread->next_here) {
		if (thread->runner && thread->runner->world == world)
			return thread->runner;
	}
	return NULL;
}

NOINLINE struct runner *attach_enter_world(struct world *world)
{
	struct runner *runner = attach_find_runner(world);

	if (runner && (runner->holds || runner->is_blocking))
		message_abort(
			"a heap was joined or left inside a blocking call, or where collection is forbidden");
	ATTACH_SAVE_STACKS(runner);
	world_enter(world, runner);
	return runner;
}

static int attach_join(struct thread *thread, struct runner *runner, struct fallow_error *error)
{
	struct fallow_heap *heap = thread->heap;
	int result;

	/* Pairs with the store in attach_end(), which hands the whole heap over. */
	if (!heap->options.is_shared && atomic_exchange(&heap->is_taken, true))
		return error_set(error, -EBUSY, "a thread is attached to this local heap already");
	result = context_attach(thread, error);
	if (result) {
		heap->is_taken = false;
		return result;
	}
	thread->public.poll = (const unsigned int *)&heap->requests;
	thread->public.serial = heap->serial;
	thread->public.keys[FALLOW_REF_GLOBAL] = (uintptr_t)&heap->globals;
	thread->public.keys[FALLOW_REF_WEAK] = (uintptr_t)&heap->weak_globals;
	list_push_back(&heap->threads, &thread->link);
	thread->runner = runner;
	if (runner && !runner->attachments++)
		list_push_back(&runner->world->runners, &runner->link);
	thread->next_here = attachments;
	attachments = thread;
	return 0;
}

/* The first of a thread's attachments in a world brings its runner. */
static int attach_join_world(struct thread *thread, struct fallow_error *error)
{
	struct world *world = thread->heap->world;
	struct runner *runner, *own;
	int result;

	/* Parked in one world, it would seem to the other to be running. */
	for (const struct thread *other = attachments; other; other = other->next_here) {
		if (other->runner && other->runner->world != world)
			return error_set(error, -EBUSY, "the thread is using another shared heap");
	}
	own = attach_enter_world(world);
	runner = own ? own : calloc(1, sizeof(*runner));
	if (runner && !own)
		runner->world = world;
	result = runner ? attach_join(thread, runner, error) :
			  error_set(error, -ENOMEM, "no memory to attach a thread");
	if (!own && thread->runner != runner)
		free(runner);
	world_leave(world, own);
	return result;
}

struct fallow_thread *fallow_attach(struct fallow_heap *heap, struct fallow_error *error)
{
	struct thread *thread = aligned_alloc(CACHE_LINE, sizeof(*thread));

	if (!thread || !has_exit_key || pthread_setspecific(exit_key, &exit_key)) {
		error_set(error, -ENOMEM, "no memory to attach a thread");
	} else {
		*thread = (struct thread){ .heap = heap };
		if (!(heap->world ? attach_join_world(thread, error) :
				    attach_join(thread, NULL, error)))
			return &thread->public;
	}
	free(thread);
	return NULL;
}

void attach_end(struct thread *thread)
{
	struct fallow_heap *heap = thread->heap;
	struct runner *runner = thread->runner;

	buffer_retire_all(thread);
	context_detach(thread);
	list_remove(&thread->link);
	heap->serial = thread->public.serial;
	heap->is_taken = false;
	free(thread);
	if (runner && !--runner->attachments) {
		list_remove(&runner->link);
		free(runner);
	}
}

static void attach_leave(struct thread **link)
{
	struct thread *thread = *link;
	struct world *world = thread->heap->world;
	struct runner *runner = world ? attach_enter_world(world) : NULL;

	if (runner && runner->attachments == 1)
		runner = NULL;
	*link = thread->next_here;
	attach_end(thread);
	if (world)
		world_leave(world, runner);
}

void fallow_detach(struct fallow_thread *public)
{
	struct thread **link = &attachments;

	if (!public)
		return;
	while (*link && &(*link)->public != public)
		link = &(*link)->next_here;
	if (!*link)
		message_abort("fallow_detach: the calling thread is not the one that attached");
	if ((*link)->context != &(*link)->own_context)
		message_abort("fallow_detach: the thread is not in its own context");
	attach_leave(link);
}

/* It may have exited from a coroutine, a scope or a blocking call. Its stack holds nothing now. */
static void attach_thread_exits(void *round)
{
	for (struct thread *thread = attachments; thread; thread = thread->next_here) {
		if (thread->is_blocking)
			fallow_blocking_end(&thread->public);
	}
	for (struct thread *thread = attachments; thread; thread = thread->next_here) {
		thread->context->stack = (struct span){ 0 };
		thread->context->stack_pointer = NULL;
		if (thread->runner)
			thread->runner->holds = 0;
	}
	/* The runtime's own destructors get a round in which to detach it. */
	if (round == &exit_key && attachments && !pthread_setspecific(exit_key, &has_exit_key))
		return;
	while (attachments)
		attach_leave(&attachments);
}

STARTUP_LAYER static void attach_init(void)
{
	has_exit_key = !LIBC(pthread_key_create)(&exit_key, attach_thread_exits);
}

UNLOAD_THREADS static void attach_unload(void)
{
	if (has_exit_key && loader_is_unloading())
		LIBC(pthread_key_delete)(exit_key);
}

const struct fallow_error *fallow_last_error(const struct fallow_thread *thread)
{
	return &((const struct thread *)thread)->error;
}
