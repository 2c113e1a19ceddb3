/* SPDX-License-Identifier: MIT */
/* A shared heap and its threads. */
#include "selftests/shared/support/team.h"

struct world team;

static void (*team_body)(size_t index);
static pthread_barrier_t meeting;

void team_open(struct fallow_heap_options options)
{
	options.is_shared = true;
	world_open(options);
	team = world;
}

struct fallow_heap *team_local_heap(struct fallow_heap_options options)
{
	struct fallow_error error;
	struct fallow_heap *heap;

	options.size = sizeof(options);
	options.shared_heap = team.heap;
	heap = fallow_heap_create(&options, &error);
	if (!heap)
		FAIL("%s", error.message);
	return heap;
}

struct fallow_thread *team_attach(struct fallow_heap *heap)
{
	struct fallow_error error;
	struct fallow_thread *thread = fallow_attach(heap, &error);

	if (!thread)
		FAIL("%s", error.message);
	return thread;
}

void team_enter(struct fallow_heap *heap)
{
	world = team;
	world.heap = heap;
	world.thread = team_attach(heap);
	if (fallow_add_roots(world.thread, world.roots, WORLD_ROOTS))
		FAIL("no memory for the roots");
}

void team_leave(void)
{
	if (fallow_remove_roots(world.thread, world.roots))
		FAIL("the roots were not known");
	fallow_detach(world.thread);
	world.thread = NULL;
}

struct node *team_node(struct fallow_thread *thread, size_t number)
{
	struct node *node = fallow_allocate(thread, team.node);

	if (!node)
		FAIL("%s", fallow_last_error(thread)->message);
	node->number = number;
	return node;
}

static void team_join_now(void *thread)
{
	process_join_thread(*(pthread_t *)thread);
}

void team_join(pthread_t thread)
{
	fallow_call_blocking(world.thread, team_join_now, &thread);
}

static void *team_member(void *index)
{
	team_enter(team.heap);
	team_meet();
	team_body((uintptr_t)index);
	team_leave();
	return NULL;
}

void team_run(void (*body)(size_t index))
{
	pthread_t threads[TEAM_SIZE];

	team_body = body;
	pthread_barrier_init(&meeting, NULL, TEAM_SIZE);
	for (uintptr_t i = 0; i < TEAM_SIZE; i++)
		threads[i] = process_start_thread(team_member, (void *)i);
	for (size_t i = 0; i < TEAM_SIZE; i++)
		team_join(threads[i]);
	pthread_barrier_destroy(&meeting);
}

void team_meet(void)
{
	fallow_blocking_begin(world.thread);
	pthread_barrier_wait(&meeting);
	fallow_blocking_end(world.thread);
}

static void team_await_now(void *flag)
{
	if (!EVENTUALLY(atomic_load((atomic_bool *)flag)))
		FAIL("another thread never got there");
}

void team_await(const atomic_bool *flag)
{
	fallow_call_blocking(world.thread, team_await_now, (void *)flag);
}
