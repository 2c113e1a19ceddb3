/* SPDX-License-Identifier: MIT */
/* Running functions on other threads, and with them stopped. */
#include <sched.h>
#include <unistd.h>

#include "selftests/harness/spawn.h"
#include "selftests/shared/support/team.h"

#define ROUNDS (300 / SCALE)

struct worker {
	pthread_t id;
	struct fallow_heap *heap;
	struct fallow_thread *_Atomic thread;
	struct fallow_ref list;
	_Atomic size_t steps;
	size_t visits;
	pthread_t visitor;
};

static struct worker workers[TEAM_SIZE];
static atomic_bool is_done;
static _Atomic size_t uncounted;

static void enter(struct worker *worker)
{
	team_enter(worker->heap);
	worker->list =
		fallow_handle(world.thread, (fallow_value)world_node(42, FALLOW_SPACE_YOUNG));
	*fallow_thread_data(world.thread) = worker;
	worker->thread = world.thread;
}

static void *allocate(void *worker)
{
	for (enter(worker); !is_done; ((struct worker *)worker)->steps++) {
		world_litter(KIB);
		fallow_safepoint(world.thread);
	}
	team_leave();
	return NULL;
}

static void *block(void *worker)
{
	enter(worker);
	team_await(&is_done);
	team_leave();
	return NULL;
}

static void *alternate(void *worker)
{
	for (enter(worker); !is_done; world_litter(KIB)) {
		fallow_blocking_begin(world.thread);
		sched_yield();
		fallow_blocking_end(world.thread);
	}
	team_leave();
	return NULL;
}

static void visit(struct fallow_thread *target, void *count)
{
	struct worker *worker = *fallow_thread_data(target);

	++*(_Atomic size_t *)count;
	if (!worker)
		return;
	EXPECT_EQ(42, ((struct node *)fallow_decode(target, worker->list))->number);
	worker->visits++;
	worker->visitor = pthread_self();
}

static void start(struct worker *worker, struct fallow_heap *heap, void *(*body)(void *))
{
	worker->heap = heap;
	worker->id = process_start_thread(body, worker);
	fallow_blocking_begin(world.thread);
	ASSERT_TRUE(EVENTUALLY(worker->thread));
	fallow_blocking_end(world.thread);
}

static void start_all(void)
{
	start(&workers[0], team.heap, allocate);
	start(&workers[1], team.heap, block);
	start(&workers[2], TEAM_LOCAL_HEAP(), allocate);
	start(&workers[3], TEAM_LOCAL_HEAP(), alternate);
}

FIXTURE(threads){};

FIXTURE_SETUP(threads)
{
	TEAM_OPEN(.limit = 0);
}

FIXTURE_TEARDOWN(threads)
{
	is_done = true;
	for (size_t i = 0; i < TEAM_SIZE && workers[i].heap; i++)
		team_join(workers[i].id);
}

TEST_F(threads, running_one_runs_it_itself_and_the_asker_stands_in_for_a_blocked_one)
{
	_Atomic size_t count = 0;

	start_all();
	ASSERT_EQ(0, fallow_handshake(team.heap, workers[0].thread, visit, &count));
	EXPECT_EQ(1, count);
	EXPECT_EQ(workers[0].id, workers[0].visitor);
	ASSERT_EQ(0, fallow_handshake(team.heap, workers[1].thread, visit, &count));
	EXPECT_EQ(2, count);
	EXPECT_EQ(pthread_self(), workers[1].visitor);
}

TEST_F(threads, each_is_visited_once_between_collections)
{
	_Atomic size_t count = 0;

	start_all();
	for (size_t round = 1; round <= ROUNDS; round++) {
		fallow_request_collection(team.heap, FALLOW_COLLECT_YOUNG);
		ASSERT_EQ(0, fallow_handshake(team.heap, NULL, visit, &count));
		ASSERT_EQ(round * (TEAM_SIZE + 1), count);
		for (size_t i = 0; i < TEAM_SIZE; i++)
			ASSERT_EQ(round, workers[i].visits);
	}
}

static void ask_everyone(size_t index HARNESS_UNUSED)
{
	for (size_t round = 0; round < ROUNDS; round++) {
		_Atomic size_t count = 0;

		ASSERT_EQ(0, fallow_handshake(team.heap, NULL, visit, &count));
		ASSERT_LE(2, count);
		world_litter(16 * KIB);
	}
}

TEST_F(threads, may_all_ask_at_once_and_come_and_go)
{
	team_run(ask_everyone);
}

TEST_F(threads, one_in_a_heap_that_stands_alone_is_reached_too)
{
	struct fallow_heap *alone = fallow_heap_create(NULL, NULL);
	_Atomic size_t count = 0;

	EXPECT_EQ(0, fallow_handshake(alone, NULL, visit, &count));
	EXPECT_EQ(-ESRCH, fallow_handshake(alone, world.thread, visit, &count));
	start(&workers[0], alone, allocate);
	ASSERT_EQ(0, fallow_handshake(alone, workers[0].thread, visit, &count));
	EXPECT_EQ(1, count);
	EXPECT_EQ(workers[0].id, workers[0].visitor);
}

static void expect_stillness(struct fallow_thread *thread, void *count)
{
	const size_t steps = workers[0].steps + workers[2].steps;

	for (struct fallow_thread *each = NULL; (each = fallow_next_thread(thread, each));)
		visit(each, count);
	usleep(2000);
	EXPECT_EQ(steps, workers[0].steps + workers[2].steps);
}

TEST_F(threads, stand_still_for_a_stopped_call_which_can_list_them)
{
	_Atomic size_t count = 0;

	start_all();
	for (size_t round = 1; round <= 10; round++) {
		ASSERT_EQ(0, fallow_call_stopped(world.thread, expect_stillness, &count));
		ASSERT_EQ(round * (TEAM_SIZE + 1), count);
	}
}

TEST_F(threads, neither_is_done_where_collection_is_forbidden)
{
	_Atomic size_t count = 0;

	fallow_forbid_collection(world.thread);
	EXPECT_EQ(-EBUSY, fallow_handshake(team.heap, NULL, visit, &count));
	EXPECT_EQ(-EBUSY, fallow_call_stopped(world.thread, expect_stillness, &count));
	fallow_allow_collection(world.thread);
	EXPECT_EQ(0, count);
}

static void *ask_until_done(void *worker)
{
	for (enter(worker); !is_done;)
		ASSERT_EQ(0, fallow_handshake(team.heap, NULL, visit, &uncounted));
	team_leave();
	return NULL;
}

static void ask_in_child(void)
{
	_Atomic size_t count = 0;

	ASSERT_EQ(0, fallow_handshake(team.heap, NULL, visit, &count));
	EXPECT_EQ(1, count);
	world_collect(FALLOW_COLLECT_FULL);
}

TEST_F(threads, child_forked_during_a_handshake_is_free_of_it)
{
	start(&workers[0], team.heap, ask_until_done);
	for (size_t i = 0; i < 50 / SCALE; i++) {
		ASSERT_EQ(0, spawn_fork(ask_in_child));
		fallow_safepoint(world.thread);
	}
}

static void plant(UNUSED struct fallow_thread *thread, void *young)
{
	struct node *holder = (struct node *)fallow_decode(workers[0].thread, workers[0].list);

	fallow_store(workers[0].thread, holder, &holder->next, (fallow_value)young);
}

TEST_F(threads, store_for_a_long_blocked_thread_is_seen_by_the_next_young_collection)
{
	const struct node *holder;
	struct fallow_ref young;

	start(&workers[0], TEAM_LOCAL_HEAP(), block);
	for (size_t round = 0; round < 10; round++) {
		world_collect(FALLOW_COLLECT_YOUNG);
		young = fallow_handle(world.thread,
				      (fallow_value)world_node(7, FALLOW_SPACE_YOUNG));
		ASSERT_EQ(0, fallow_call_stopped(world.thread, plant,
						 (void *)fallow_decode(world.thread, young)));
		world_collect(FALLOW_COLLECT_YOUNG);
		holder = (const struct node *)fallow_decode(workers[0].thread, workers[0].list);
		EXPECT_EQ(fallow_decode(world.thread, young), holder->next);
	}
}

static void *only_collect(void *worker)
{
	for (enter(worker); !is_done;)
		world_collect(FALLOW_COLLECT_YOUNG);
	team_leave();
	return NULL;
}

TEST_F(threads, thread_that_only_collects_is_served)
{
	_Atomic size_t count = 0;

	start(&workers[0], TEAM_LOCAL_HEAP(), only_collect);
	ASSERT_EQ(0, fallow_handshake(team.heap, workers[0].thread, visit, &count));
	EXPECT_EQ(1, count);
}

static void *poll_while_cancelled(void *worker)
{
	enter(worker);
	pthread_cancel(pthread_self());
	while (!is_done)
		fallow_safepoint(world.thread);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	team_leave();
	return NULL;
}

static void reach_a_cancellation_point(struct fallow_thread *target, void *count)
{
	pthread_testcancel();
	visit(target, count);
}

TEST_F(threads, function_is_not_cancelled)
{
	_Atomic size_t count = 0;

	start(&workers[0], team.heap, poll_while_cancelled);
	ASSERT_EQ(0, fallow_handshake(team.heap, workers[0].thread, reach_a_cancellation_point,
				      &count));
	EXPECT_EQ(1, count);
}

static void find_object(struct fallow_thread *thread, void *node)
{
	EXPECT_EQ(node, fallow_object_at(thread, &((struct node *)node)->number));
}

TEST_F(threads, stopped_function_may_look_up_an_address)
{
	ASSERT_EQ(0, fallow_call_stopped(world.thread, find_object,
					 world_node(1, FALLOW_SPACE_YOUNG)));
}

static void wait_for_the_fork(UNUSED struct fallow_thread *target, UNUSED void *unused)
{
	workers[0].steps = 1;
	while (!is_done)
		sched_yield();
}

static void *ask_slowly(void *heap)
{
	EXPECT_EQ(0, fallow_handshake(heap, NULL, wait_for_the_fork, NULL));
	return NULL;
}

static void unblock_and_collect(void)
{
	fallow_blocking_end(world.thread);
	world_collect_each();
}

TEST(child_of_a_thread_that_was_being_acted_for_goes_on)
{
	pthread_t asker;

	WORLD_OPEN();
	fallow_blocking_begin(world.thread);
	asker = process_start_thread(ask_slowly, world.heap);
	ASSERT_TRUE(EVENTUALLY(workers[0].steps));
	EXPECT_EQ(0, spawn_fork(unblock_and_collect));
	is_done = true;
	pthread_join(asker, NULL);
}

TEST_HARNESS_MAIN
