/* SPDX-License-Identifier: MIT */
/* Several threads in a shared heap that is short of room. */
#include "selftests/shared/support/team.h"

#define LIMIT (4 * MIB)

static atomic_size_t reports, kept;

static void report(struct fallow_thread *thread, size_t size, enum fallow_space space, void *data)
{
	(void)data;
	EXPECT_EQ(world.thread, thread);
	EXPECT_EQ(sizeof(struct node), size);
	EXPECT_EQ(FALLOW_SPACE_YOUNG, space);
	EXPECT_LT(0, world_stats().full_collections);
	atomic_fetch_add(&reports, 1);
}

FIXTURE(limited){};

FIXTURE_SETUP(limited)
{
	TEAM_OPEN(.limit = LIMIT, .out_of_memory = report);
}

static void try_until_refused(size_t index)
{
	(void)index;
	while (fallow_allocate_in(world.thread, world.bytes, 200, FALLOW_SPACE_OLD,
				  FALLOW_ALLOCATE_TRY))
		atomic_fetch_add(&kept, 200);
	EXPECT_EQ(ENOMEM, fallow_last_error(world.thread)->code);
}

TEST_F(limited, trying_never_collects_even_on_request)
{
	fallow_request_collection(team.heap, FALLOW_COLLECT_OLD);
	team_run(try_until_refused);
	EXPECT_GT(atomic_load(&kept), LIMIT / 4 * 3);
	EXPECT_EQ(0, world_collections());
	EXPECT_EQ(0, atomic_load(&reports));
	EXPECT_NE(NULL, fallow_allocate(world.thread, world.node));
	EXPECT_EQ(1, world_collections());
}

static void churn(size_t index)
{
	const size_t count = LIMIT / 2 / TEAM_SIZE / sizeof(struct node);

	(void)index;
	ASSERT_EQ(count, list_grow(0, count, FALLOW_SPACE_YOUNG));
	world_litter(8 * LIMIT / SCALE);
	EXPECT_EQ(count, list_check(0, 1));
}

TEST_F(limited, garbage_never_exhausts_it)
{
	team_run(churn);
	EXPECT_EQ(0, atomic_load(&reports));
	EXPECT_LE(world_stats().peak_committed_bytes, LIMIT + 2 * REGION);
}

static void fill(size_t index)
{
	const size_t count = list_grow(0, SIZE_MAX, FALLOW_SPACE_YOUNG);

	(void)index;
	EXPECT_EQ(ENOMEM, fallow_last_error(world.thread)->code);
	EXPECT_MATCH("no room in the young space*", fallow_last_error(world.thread)->message);
	atomic_fetch_add(&kept, count * sizeof(struct node));
	team_meet();
	EXPECT_EQ(count, list_check(0, 1));
}

TEST_F(limited, exhaustion_is_reported_once_and_recovered_from)
{
	for (size_t round = 1; round <= 2; round++) {
		atomic_store(&kept, 0);
		team_run(fill);
		EXPECT_EQ(round, atomic_load(&reports));
		EXPECT_GT(atomic_load(&kept), LIMIT + OVERSHOOT - 2 * REGION);
		EXPECT_LE(world_stats().peak_committed_bytes, LIMIT + OVERSHOOT + 2 * REGION);
		team_node(world.thread, 0);
		EXPECT_EQ(LIMIT, world_stats().limit_bytes);
	}
}

TEST_F(limited, dead_local_objects_do_not_keep_it_full)
{
	struct fallow_thread *local = team_attach(TEAM_LOCAL_HEAP(.limit = 0));

	for (size_t i = 0; i < 4 * LIMIT / REGION; i++) {
		struct node *holder;
		struct fallow_ref ref;

		world_keep(0, world_new(world.bytes, REGION, FALLOW_SPACE_OLD));
		holder = team_node(local, i);
		holder->next = world.roots[0];
		ref = fallow_ref_add(local, FALLOW_REF_LOCAL, (fallow_value)holder);
		ASSERT_EQ(0, fallow_collect(local, FALLOW_COLLECT_YOUNG));
		fallow_ref_delete(local, ref);
	}
	EXPECT_EQ(0, atomic_load(&reports));
}

/* The second object does not fit the first's buffer, and no other block may be taken for it. */
TEST(last_block_serves_objects_beside_its_buffers)
{
	TEAM_OPEN(.limit = 0);
	ASSERT_EQ(0, fallow_set_space_limit(world.thread, FALLOW_SPACE_NON_MOVABLE, REGION));
	for (size_t i = 0; i < 100; i++)
		world_new(world.bytes, 700, FALLOW_SPACE_NON_MOVABLE);
	EXPECT_EQ(0, world_collections());
}

TEST_HARNESS_MAIN
