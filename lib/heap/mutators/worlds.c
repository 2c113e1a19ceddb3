/* SPDX-License-Identifier: MIT */
/* Worlds come and go with their shared heaps. */
#include "heap/mutators/worlds.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/kernel/proc.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/threads/fork.h"
#include "heap/collectors/marking.h"
#include "heap/mutators/attach.h"
#include "heap/mutators/world.h"

static struct {
	struct lock lock; /* a thread waits for it only while it is parked */
	struct list all;
} worlds = { .lock = LOCK_INITIALIZER(RANK_WORLDS), .all = LIST_EMPTY_AT(worlds.all) };

/* Set through a fork that stops no world, since the call that a signal has interrupted may be part of a stop. */
static THREAD_LOCAL bool fork_passes_by;

static bool worlds_may_park(const struct thread *thread)
{
	return thread->mutator && !thread->mutator->gc.is_blocking;
}

static NOINLINE void worlds_park(void)
{
	world_for_each_attachment(thread) {
		if (worlds_may_park(thread) && thread->mutator->unparkable)
			message_abort(
				"fork, or making or destroying a shared heap, where collection is forbidden");
		if (worlds_may_park(thread))
			CONTEXT_SAVE_STACK(thread->context);
	}
	world_for_each_attachment(thread) {
		if (worlds_may_park(thread))
			gc_mutator_park(&thread->mutator->gc);
	}
}

static void worlds_lock(void)
{
	worlds_park();
	lock_acquire(&worlds.lock);
}

static void worlds_unlock(void)
{
	lock_release(&worlds.lock);
	world_for_each_attachment(thread) {
		if (worlds_may_park(thread))
			gc_mutator_unpark(&thread->mutator->gc);
	}
}

/* Outside Fallow's calls a thread is parked if, and only if, it has declared a blocking call. */
static void worlds_begin_fork(void)
{
	fork_passes_by = fork_is_interrupting();
	world_for_each_attachment(thread) {
		const struct mutator *own = thread->mutator;

		fork_passes_by |= own && (own->gc.state == GC_PARKED) != own->gc.is_blocking;
	}
	if (!fork_passes_by)
		worlds_park();
}

static void worlds_before_fork(void)
{
	if (fork_passes_by)
		return;
	lock_acquire(&worlds.lock);
	lock_order_suspend(); /* only the holder of the list's lock takes two worlds' */
	list_for_each(world, &worlds.all, struct world, link) {
		world_enter(world, NULL);
		world_stop(world);
	}
	lock_order_resume();
}

/* The thread runs again before another can collect, since the frames that it saved on parking are gone. */
static void worlds_after_fork(void)
{
	if (fork_passes_by)
		return;
	list_for_each(world, &worlds.all, struct world, link) {
		struct mutator *own = world_find_mutator(world);

		world_leave(world, own && !own->gc.is_blocking ? own : NULL);
	}
	lock_release(&worlds.lock);
}

static void worlds_drop_other_threads(struct world *world)
{
	const struct mutator *own = world_find_mutator(world);

	world->gc.volunteers.count = 0;
	lock_break(&world->shared->lock);
	heap_for_each_referrer(heap, world->shared) {
		heap_for_each_thread(thread, heap) {
			if (thread->mutator != own)
				attach_end(thread);
		}
	}
}

/* The interrupted call can finish, and the heap go on, only if no other thread had a part in the world. */
static void worlds_abandon_if_shared(struct world *world)
{
	const struct mutator *own = world_find_mutator(world);

	world->is_abandoned |= lock_break(&world->gc.lock);
	if (!world->is_abandoned) {
		list_for_each(mutator, &world->gc.mutators, struct gc_mutator, link)
			world->is_abandoned |= !own || mutator != &own->gc;
	}
	if (!world->is_abandoned)
		return;
	/* This child's own forks have nothing to stop there. */
	list_remove(&world->link);
	list_init(&world->link);
	lock_break(&world->shared->lock);
	/* An interrupted wait for the stop's end is to go on as far as world_require_whole(). */
	world->gc.is_stopping = false;
	world->gc.volunteers.calls++;
	world_for_each_attachment(thread) {
		if (own && thread->mutator == own)
			thread->heap->mutators.requests |= REQUEST_STOP;
	}
}

static void worlds_enter_child(void)
{
	world_for_each_attachment(thread) {
		if (thread->mutator)
			thread->mutator->gc.id = (pid_t)sys_call(SYS_gettid);
	}
	/* Its holder was forking, or changing one link. */
	if (fork_passes_by)
		lock_break(&worlds.lock);
	list_for_each(world, &worlds.all, struct world, link)
		(fork_passes_by ? worlds_abandon_if_shared : worlds_drop_other_threads)(world);
	worlds_after_fork();
}

STARTUP_LAYER static void worlds_init(void)
{
	static const struct fork_hooks hooks = { .prepare = worlds_before_fork,
						 .parent = worlds_after_fork,
						 .child = worlds_enter_child };
	static const struct fork_hooks first_hooks = { .prepare = worlds_begin_fork };

	fork_register(FORK_MUTATOR, &first_hooks);
	fork_register(FORK_WORLDS, &hooks);
}

static int worlds_create(struct fallow_heap *heap, struct fallow_error *error)
{
	struct world *world = calloc(1, sizeof(*world));

	if (!world)
		return error_set(error, -ENOMEM, "no memory for a shared heap's tables");
	world->gc.cpus = seccomp_has_tightened() ? 0 : proc_allowed_cpus();
	worlds_lock();
	world->shared = heap;
	heap->mutators.world = world;
	lock_init(&world->gc.lock, RANK_WORLD);
	list_init(&world->gc.mutators);
	list_push_back(&worlds.all, &world->link);
	worlds_unlock();
	return 0;
}

int worlds_join(struct fallow_heap *heap, struct fallow_error *error)
{
	struct fallow_heap *shared = heap->options.shared_heap;
	struct mutator *mutator;

	if (heap->options.is_shared && (shared || heap->options.barrier_free))
		return error_set(error, -EINVAL,
				 "shared_heap and barrier_free are options of local heaps");
	if (heap->options.is_shared)
		return worlds_create(heap, error);
	if (!shared)
		return 0;
	if (!shared->options.is_shared)
		return error_set(error, -EINVAL, "shared_heap was not created with is_shared");
	if (heap->tagging.mask != shared->tagging.mask ||
	    heap->tagging.tag != shared->tagging.tag ||
	    heap->tagging.cleared != shared->tagging.cleared)
		return error_set(error, -EINVAL,
				 "a local heap must tag its values as its shared heap does");
	if (heap->tagging.refers_outside != shared->tagging.refers_outside)
		return error_set(error, -EINVAL,
				 "a local heap and its shared heap must agree on refers_outside");
	heap->mutators.world = shared->mutators.world;
	mutator = world_enter_to_change(heap->mutators.world);
	heap_lock(shared);
	heap->mutators.next_local = shared->mutators.first_local;
	shared->mutators.first_local = heap;
	shared->mutators.has_barrier_free_local |= heap->options.barrier_free;
	heap_unlock(shared);
	/* Its thread may write a shared slot in parts. The next collection will be an old one, and end the cycle. */
	if (heap->options.barrier_free)
		marking_hold(&shared->collectors.marking);
	world_leave(heap->mutators.world, mutator);
	return 0;
}

void worlds_leave(struct fallow_heap *heap)
{
	struct fallow_heap *shared = heap->options.shared_heap, **link;
	struct mutator *mutator;

	if (heap->options.is_shared) {
		if (heap->mutators.first_local)
			message_abort("fallow_heap_destroy: the shared heap still has local heaps");
		worlds_lock();
		list_remove(&heap->mutators.world->link);
		worlds_unlock();
		free(heap->mutators.world);
	} else if (shared) {
		mutator = world_enter_to_change(heap->mutators.world);
		/* Once it has left, the classes of its objects may be freed. */
		gc_background_stop(&heap->collectors.marking.background);
		heap_lock(shared);
		for (link = &shared->mutators.first_local; *link != heap;)
			link = &(*link)->mutators.next_local;
		*link = heap->mutators.next_local;
		heap_unlock(shared);
		world_leave(heap->mutators.world, mutator);
	}
}
