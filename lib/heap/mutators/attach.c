/* SPDX-License-Identifier: MIT */
/* Attaches threads to heaps, and detaches them, at the latest when they exit. */
#include "heap/mutators/attach.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/checkers.h"
#include "base/error.h"
#include "base/kernel/sys.h"
#include "base/loader/libc.h"
#include "base/loader/loader.h"
#include "base/loader/startup.h"
#include "heap/mutators/buffer.h"
#include "heap/mutators/handshakee.h"
#include "heap/mutators/world.h"

static pthread_key_t exit_key;
static bool has_exit_key;

/* In a world, the caller has that one's lock instead. */
static void attach_lock_list(struct fallow_heap *heap)
{
	if (!heap->mutators.world)
		handshake_lock(&heap->mutators.handshake.thread_list);
}

static void attach_unlock_list(struct fallow_heap *heap)
{
	if (!heap->mutators.world)
		handshake_unlock(&heap->mutators.handshake.thread_list);
}

static int attach_join(struct thread *thread, struct mutator *mutator, struct fallow_error *error)
{
	struct fallow_heap *heap = thread->heap;
	int result;

	/* Pairs with the store in attach_end(), which hands the whole heap over. */
	if (!heap->kind.has_many_threads && atomic_exchange(&heap->mutators.is_taken, true))
		return error_set(error, -EBUSY, "a thread is attached to this local heap already");
	checkers_acquire(&heap->mutators.handshake.thread_list);
	result = context_attach(thread, error);
	if (result) {
		heap->mutators.is_taken = false;
		return result;
	}
	thread->public.poll = (const unsigned int *)&heap->mutators.requests;
	thread->public.serial = heap->mutators.serial;
	thread->public.keys[FALLOW_REF_GLOBAL] = (uintptr_t)&heap->roots.globals;
	thread->public.keys[FALLOW_REF_WEAK] = (uintptr_t)&heap->roots.weak_globals;
	attach_lock_list(heap);
	list_push_back(&heap->mutators.threads, &thread->link);
	attach_unlock_list(heap);
	heap->mutators.thread_count++;
	thread->mutator = mutator;
	heap->roots.holders.has_run = true;
	if (mutator && !mutator->attachments++) {
		mutator->gc.id = (pid_t)sys_call(SYS_gettid);
		gc_world_add(&heap->mutators.world->gc, &mutator->gc);
	}
	thread->next_here = world_attachments;
	world_attachments = thread;
	return 0;
}

/* The first of a thread's attachments in a world makes its mutator. */
static int attach_join_world(struct thread *thread, struct fallow_error *error)
{
	struct world *world = thread->heap->mutators.world;
	struct mutator *mutator, *own;
	int result;

	/* A thread that is parked in one world would seem to the other to be running. */
	world_for_each_attachment(other) {
		if (other->mutator && mutator_world(other->mutator) != world)
			return error_set(error, -EBUSY, "the thread is using another shared heap");
	}
	own = world_enter_to_change(world);
	mutator = own ? own : calloc(1, sizeof(*mutator));
	result = mutator ? attach_join(thread, mutator, error) :
			   error_set(error, -ENOMEM, "no memory to attach a thread");
	if (!own && thread->mutator != mutator)
		free(mutator);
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
		if (!(heap->mutators.world ? attach_join_world(thread, error) :
					     attach_join(thread, NULL, error)))
			return &thread->public;
	}
	free(thread);
	return NULL;
}

void attach_end(struct thread *thread)
{
	struct fallow_heap *heap = thread->heap;
	struct mutator *mutator = thread->mutator;

	attach_lock_list(heap);
	handshakee_leave(thread);
	buffer_retire_all(thread);
	context_detach(thread);
	list_remove(&thread->link);
	heap->mutators.thread_count--;
	heap->mutators.serial = thread->public.serial;
	attach_unlock_list(heap);
	heap->mutators.is_taken = false;
	free(thread);
	if (mutator && !--mutator->attachments) {
		struct fallow_heap *shared = mutator_world(mutator)->shared;

		heap_lock(shared);
		remembered_take(&shared->roots.remembered, &mutator->stores);
		heap_unlock(shared);
		remembered_free(&mutator->stores);
		gc_world_remove(&mutator->gc);
		free(mutator);
	}
}

static void attach_leave(struct thread **link)
{
	struct thread *thread = *link;
	struct world *world = thread->heap->mutators.world;
	struct mutator *mutator = world ? world_enter_to_change(world) : NULL;

	if (mutator && mutator->attachments == 1)
		mutator = NULL;
	*link = thread->next_here;
	attach_end(thread);
	if (world)
		world_leave(world, mutator);
}

void fallow_detach(struct fallow_thread *public)
{
	struct thread **link = &world_attachments;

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

/* The thread may have exited from a coroutine, a scope or a blocking call. Its stack holds nothing now. */
static void attach_thread_exits(void *round)
{
	world_for_each_attachment(thread) {
		if (thread->is_blocking)
			fallow_blocking_end(&thread->public);
	}
	world_for_each_attachment(thread) {
		thread->context->stack = (struct span){ 0 };
		thread->context->stack_pointer = NULL;
		if (thread->mutator)
			thread->mutator->unparkable = 0;
	}
	/* The runtime's own destructors get a round in which to detach it. */
	if (round == &exit_key && world_attachments &&
	    !pthread_setspecific(exit_key, &has_exit_key))
		return;
	while (world_attachments)
		attach_leave(&world_attachments);
}

STARTUP_LAYER static void attach_create_key(void)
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
