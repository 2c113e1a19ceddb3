/* SPDX-License-Identifier: MIT */
/* Worlds come and go with their shared heaps. A fork stops them all, so that the child's are whole. */
#include "heap/shared.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/loader/startup.h"
#include "base/message.h"
#include "base/threads/fork.h"
#include "heap/attach.h"
#include "heap/walk.h"

static struct {
	struct lock lock; /* a thread waits for it only while it is still in every world */
	struct list all;
} worlds = { .all = LIST_EMPTY_AT(worlds.all) };

static struct world *shared_world(struct list *link)
{
	return container_of(link, struct world, link);
}

static bool shared_may_pause(const struct thread *thread)
{
	return thread->runner && !thread->runner->is_blocking;
}

static NOINLINE void shared_lock_worlds(void)
{
	for (struct thread *thread = attachments; thread; thread = thread->next_here) {
		if (shared_may_pause(thread) && thread->runner->holds)
			message_abort(
				"fork, or making or destroying a shared heap, where collection is forbidden");
		if (shared_may_pause(thread))
			CONTEXT_SAVE_STACK(thread->context);
	}
	for (struct thread *thread = attachments; thread; thread = thread->next_here) {
		if (shared_may_pause(thread))
			runner_hold_still(thread->runner);
	}
	lock_acquire(&worlds.lock);
}

static void shared_unlock_worlds(void)
{
	lock_release(&worlds.lock);
	for (struct thread *thread = attachments; thread; thread = thread->next_here) {
		if (shared_may_pause(thread))
			runner_go(thread->runner);
	}
}

static void shared_before_fork(void)
{
	struct list *link;

	shared_lock_worlds();
	list_for_each(link, &worlds.all) {
		world_enter(shared_world(link), NULL);
		world_stop(shared_world(link));
	}
}

static void shared_after_fork(void)
{
	struct list *link;

	list_for_each(link, &worlds.all)
		world_leave(shared_world(link), NULL);
	shared_unlock_worlds();
}

static void shared_drop_other_threads(struct world *world)
{
	const struct runner *own = attach_find_runner(world);

	lock_break(&world->shared->lock);
	heap_for_each_user(heap, world->shared) {
		for (struct list *link = heap->threads.next; link != &heap->threads;) {
			struct thread *thread = container_of(link, struct thread, link);

			link = link->next;
			if (thread->runner != own)
				attach_end(thread);
		}
	}
}

static void shared_enter_child(void)
{
	struct list *link;

	list_for_each(link, &worlds.all)
		shared_drop_other_threads(shared_world(link));
	shared_after_fork();
}

STARTUP_LAYER static void shared_init(void)
{
	static const struct fork_hooks hooks = { .prepare = shared_before_fork,
						 .parent = shared_after_fork,
						 .child = shared_enter_child };

	fork_register(FORK_WORLDS, &hooks);
}

static int shared_create_world(struct fallow_heap *heap, struct fallow_error *error)
{
	struct world *world = calloc(1, sizeof(*world));

	if (!world)
		return error_set(error, -ENOMEM, "no memory for a shared heap's tables");
	shared_lock_worlds();
	world->shared = heap;
	heap->world = world;
	list_init(&world->runners);
	list_push_back(&worlds.all, &world->link);
	shared_unlock_worlds();
	return 0;
}

int shared_join(struct fallow_heap *heap, struct fallow_error *error)
{
	struct fallow_heap *shared = heap->options.shared_heap;
	struct runner *runner;

	if (heap->options.is_shared && (shared || heap->options.barrier_free))
		return error_set(error, -EINVAL,
				 "shared_heap and barrier_free are options of local heaps");
	if (heap->options.is_shared)
		return shared_create_world(heap, error);
	if (!shared)
		return 0;
	if (!shared->options.is_shared)
		return error_set(error, -EINVAL, "shared_heap was not created with is_shared");
	if (memcmp(&heap->tagging, &shared->tagging, sizeof(heap->tagging)) != 0)
		return error_set(error, -EINVAL,
				 "a local heap must tag its values as its shared heap does");
	heap->world = shared->world;
	runner = attach_enter_world(heap->world);
	heap_lock(shared);
	heap->next_local = shared->next_local;
	shared->next_local = heap;
	shared->has_barrier_free_user |= heap->options.barrier_free;
	heap_unlock(shared);
	world_leave(heap->world, runner);
	return 0;
}

void shared_leave(struct fallow_heap *heap)
{
	struct fallow_heap *shared = heap->options.shared_heap, **link;
	struct runner *runner;

	if (heap->options.is_shared) {
		if (heap->next_local)
			message_abort("fallow_heap_destroy: the shared heap still has local heaps");
		shared_lock_worlds();
		list_remove(&heap->world->link);
		shared_unlock_worlds();
		free(heap->world);
	} else if (shared) {
		runner = attach_enter_world(heap->world);
		heap_lock(shared);
		for (link = &shared->next_local; *link != heap;)
			link = &(*link)->next_local;
		*link = heap->next_local;
		heap_unlock(shared);
		world_leave(heap->world, runner);
	}
}

void shared_visit_holders(struct fallow_heap *heap, struct fallow_visitor *visitor,
			  void (*between)(struct fallow_visitor *visitor))
{
	heap_for_each_user(local, heap) {
		heap_for_each_tract(tract, local) {
			struct walk walk = walk_marked(tract);

			if (local == heap)
				break;
			if (!relaxed_load(&tract->refers_to_shared))
				continue;
			walk_for_each(object, walk) {
				visit_object(visitor, object);
				if (between)
					between(visitor);
			}
		}
	}
}
