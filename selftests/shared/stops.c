/* SPDX-License-Identifier: MIT */
/* Which threads a shared collection waits for, and which it does not. */
#include <sched.h>
#include <unistd.h>

#include "selftests/shared/support/team.h"

#define NODES 1000

static atomic_bool is_ready, is_done, is_inside, has_begun;

static void note_beginning(enum fallow_collection kind, void *data)
{
	(void)kind;
	(void)data;
	EXPECT_FALSE(atomic_load(&is_inside));
	atomic_store(&has_begun, true);
}

FIXTURE(collection){};

FIXTURE_SETUP(collection)
{
	static const struct fallow_listener listener = { .size = sizeof(listener),
							 .collection_began = note_beginning };

	TEAM_OPEN(.limit = 0);
	ASSERT_EQ(0, fallow_listener_add(world.thread, &listener, NULL));
}

/* Collects once @other, on a thread of its own, is ready. */
static void collect_beside(void *(*other)(void *), void *argument)
{
	const pthread_t thread = process_start_thread(other, argument);

	team_await(&is_ready);
	world_collect(FALLOW_COLLECT_FULL);
	atomic_store(&is_done, true);
	team_join(thread);
	EXPECT_TRUE(atomic_load(&has_begun));
}

static void *block(void *heap)
{
	team_enter(heap);
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
	fallow_blocking_begin(world.thread);
	atomic_store(&is_ready, true);
	ASSERT_TRUE(EVENTUALLY(atomic_load(&is_done)));
	errno = EPIPE;
	fallow_blocking_end(world.thread);
	EXPECT_EQ(EPIPE, errno);
	EXPECT_EQ(NODES, list_check(0, 1));
	team_leave();
	return NULL;
}

TEST_F(collection, does_not_wait_for_a_blocking_call)
{
	collect_beside(block, team.heap);
}

TEST_F(collection, does_not_wait_for_a_blocking_call_in_a_local_heap)
{
	collect_beside(block, TEAM_LOCAL_HEAP(.limit = 0));
}

static void *poll_until_done(void *heap)
{
	team_enter(heap);
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
	atomic_store(&is_ready, true);
	ASSERT_TRUE(EVENTUALLY((fallow_safepoint(world.thread), atomic_load(&is_done))));
	EXPECT_EQ(NODES, list_check(0, 1));
	team_leave();
	return NULL;
}

TEST_F(collection, stops_a_thread_that_only_polls)
{
	collect_beside(poll_until_done, TEAM_LOCAL_HEAP(.limit = 0));
}

/* Stays until this thread has been asked to stop, and gives the collector every chance to go on. */
static void linger(bool with_safepoints)
{
	atomic_store(&is_inside, true);
	atomic_store(&is_ready, true);
	ASSERT_TRUE(EVENTUALLY(__atomic_load_n(world.thread->poll, __ATOMIC_RELAXED)));
	for (size_t i = 0; i < 200; i++) {
		if (with_safepoints) {
			fallow_safepoint(world.thread);
			fallow_blocking_begin(world.thread);
			fallow_blocking_end(world.thread);
			world_litter(16 * KIB);
		}
		sched_yield();
	}
	EXPECT_FALSE(atomic_load(&has_begun));
	atomic_store(&is_inside, false);
}

static void *forbid(void *heap)
{
	team_enter(heap);
	fallow_forbid_collection(world.thread);
	linger(true);
	EXPECT_EQ(-EBUSY, fallow_collect(world.thread, FALLOW_COLLECT_OLD));
	fallow_allow_collection(world.thread);
	team_leave();
	return NULL;
}

TEST_F(collection, waits_out_a_forbidding_scope)
{
	collect_beside(forbid, team.heap);
}

TEST_F(collection, waits_out_a_forbidding_scope_in_a_local_heap)
{
	collect_beside(forbid, TEAM_LOCAL_HEAP(.limit = 0));
}

static void linger_once(struct fallow_visitor *visitor, void *data)
{
	(void)visitor;
	(void)data;
	if (!atomic_load(&is_ready))
		linger(false);
}

static void *collect_locally(void *heap)
{
	team_enter(heap);
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
	world_collect(FALLOW_COLLECT_YOUNG);
	team_await(&is_done);
	EXPECT_EQ(NODES, list_check(0, 1));
	team_leave();
	return NULL;
}

TEST_F(collection, waits_out_a_local_collection)
{
	collect_beside(collect_locally, TEAM_LOCAL_HEAP(.visit_roots = linger_once));
}

static void *exit_while_forbidding(void *heap)
{
	struct fallow_thread *shared = team_attach(team.heap);

	fallow_handle(shared, (fallow_value)team_node(shared, 0));
	world.thread = team_attach(heap);
	fallow_forbid_collection(world.thread);
	linger(false);
	return NULL;
}

TEST_F(collection, goes_on_once_the_thread_that_it_waits_for_exits)
{
	struct fallow_heap *heap = TEAM_LOCAL_HEAP(.limit = 0);

	collect_beside(exit_while_forbidding, heap);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0, world_count(world.node));
	EXPECT_NE(NULL, fallow_attach(heap, NULL));
}

static void *request(void *unused)
{
	fallow_request_collection(team.heap, FALLOW_COLLECT_FULL);
	return unused;
}

TEST_F(collection, is_run_on_request_by_a_thread_with_only_a_local_heap)
{
	team_node(world.thread, 0);
	team_leave();
	team_enter(TEAM_LOCAL_HEAP(.limit = 0));
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
	process_join_thread(process_start_thread(request, NULL));
	EXPECT_FALSE(atomic_load(&has_begun));
	fallow_safepoint(world.thread);
	EXPECT_TRUE(atomic_load(&has_begun));
	EXPECT_EQ(0, *world.thread->poll);
	EXPECT_EQ(NODES, list_check(0, 1));
	team_leave();
	team_enter(team.heap);
	EXPECT_EQ(1, world_stats().full_collections);
	EXPECT_EQ(0, world_stats().used_bytes);
}

TEST_F_ABORT(collection, cannot_be_asked_for_inside_a_blocking_call, "inside a blocking call")
{
	fallow_blocking_begin(team_attach(TEAM_LOCAL_HEAP(.limit = 0)));
	world_collect(FALLOW_COLLECT_OLD);
}

static pid_t collector;
static atomic_bool is_helped;

static void trace_noting_the_thread(void *object, struct fallow_visitor *visitor)
{
	(void)object;
	(void)visitor;
	if (gettid() != collector)
		atomic_store(&is_helped, true);
	if (!atomic_load(&is_helped))
		world_give_way();
}

TEST(marking_is_parallel)
{
	const size_t count = 30000;
	const struct fallow_class *witness =
		WORLD_CLASS(.fixed_size = 256, .trace = trace_noting_the_thread);
	struct vector *vector;

	collector = gettid();
	TEAM_OPEN(.mark_threads = 2);
	vector = world_keep(0, world_new(world.vector, count, FALLOW_SPACE_NON_MOVABLE));
	for (size_t i = 0; i < count; i++)
		fallow_store(world.thread, vector, &vector->slots[i],
			     (fallow_value)world_new(witness, 0, FALLOW_SPACE_NON_MOVABLE));
	EXPECT_TRUE(EVENTUALLY((world_collect(FALLOW_COLLECT_OLD), atomic_load(&is_helped))));
	EXPECT_EQ(count, world_count(witness));
}

TEST_HARNESS_MAIN
