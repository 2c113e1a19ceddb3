/* SPDX-License-Identifier: MIT */
/* A child that is forked while other threads churn has whole heaps, and has them to itself. */
#include <unistd.h>

#include "selftests/harness/spawn.h"
#include "selftests/shared/support/team.h"

#define CHURNERS 3
#define FORKS 8
#define NODES 4000

static struct fallow_heap *heaps[CHURNERS];
static fallow_value roots[CHURNERS];
static atomic_bool is_ready[CHURNERS], is_done;

FIXTURE(child){};
FIXTURE_MODES(child);

/* At every safepoint, root @index holds a local node that refers to a shared one of its number. */
static void *churn(void *argument)
{
	const uintptr_t index = (uintptr_t)argument;
	struct fallow_thread *local = team_attach(heaps[index]);

	ASSERT_EQ(0, fallow_add_roots(local, &roots[index], 1));
	for (size_t turn = 0; !atomic_load(&is_done); turn++) {
		struct fallow_thread *shared = team_attach(team.heap);

		for (size_t i = 0; i < NODES; i++) {
			const struct fallow_scope scope = fallow_scope_open(shared);
			const struct fallow_ref target =
				fallow_handle(shared, (fallow_value)team_node(shared, i));
			struct node *holder = team_node(local, i);

			holder->next = fallow_decode(shared, target);
			roots[index] = (fallow_value)holder;
			fallow_scope_close(shared, scope);
		}
		atomic_store(&is_ready[index], true);
		ASSERT_EQ(0, fallow_collect(turn % 4 ? local : shared, FALLOW_COLLECT_OLD));
		fallow_detach(shared);
	}
	return NULL;
}

static void allocate_and_collect(void)
{
	ASSERT_EQ(NODES, list_grow(0, NODES, FALLOW_SPACE_YOUNG));
	world_litter(MIB);
	world_collect_each();
	EXPECT_EQ(2 * NODES, list_check(0, 1));
	EXPECT_EQ(2 * NODES + CHURNERS, world_count(world.node));
	for (size_t i = 0; i < CHURNERS; i++) {
		struct fallow_thread *local = team_attach(heaps[i]);
		const struct node *holder;

		team_node(local, 0);
		ASSERT_EQ(0, fallow_collect(local, FALLOW_COLLECT_YOUNG));
		holder = (const struct node *)roots[i];
		EXPECT_EQ(holder->number, ((const struct node *)holder->next)->number);
	}
}

TEST_F(child, allocates_collects_and_adopts_the_other_threads_heaps)
{
	pthread_t threads[CHURNERS];

	TEAM_OPEN(.mark_threads = 1);
	list_grow(0, NODES, FALLOW_SPACE_YOUNG);
	for (uintptr_t i = 0; i < CHURNERS; i++) {
		heaps[i] = TEAM_LOCAL_HEAP(.barrier_free = i == 1, .mark_threads = 1);
		threads[i] = process_start_thread(churn, (void *)i);
		team_await(&is_ready[i]);
	}
	for (size_t i = 0; i < FORKS; i++) {
		EXPECT_EQ(0, spawn_fork(allocate_and_collect));
		world_litter(64 * KIB);
	}
	atomic_store(&is_done, true);
	for (size_t i = 0; i < CHURNERS; i++)
		team_join(threads[i]);
	allocate_and_collect();
}

static void fork_often(size_t index HARNESS_UNUSED)
{
	for (size_t i = 0; i < 50; i++) {
		const pid_t child = fork();

		if (!child)
			_exit(0);
		fallow_blocking_begin(world.thread);
		EXPECT_EQ(0, spawn_wait(child));
		fallow_blocking_end(world.thread);
	}
}

TEST(threads_may_fork_at_the_same_time)
{
	TEAM_OPEN(0);
	team_run(fork_often);
}

TEST(fork_stops_several_shared_heaps)
{
	const struct fallow_heap_options options = { .size = sizeof(options), .is_shared = true };

	ASSERT_NE(NULL, fallow_heap_create(&options, NULL));
	TEAM_OPEN(0);
	EXPECT_EQ(0, spawn_fork(world_collect_each));
	world_collect_each();
}

TEST_HARNESS_MAIN
