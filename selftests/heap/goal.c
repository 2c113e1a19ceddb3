/* SPDX-License-Identifier: MIT */
/* What follows the pause goal. Nothing here is timed. */
#include "selftests/heap/support/world.h"

#define MILLISECOND UINT64_C(1000000)
#define NODES (64 * MIB / sizeof(struct node))

/* Returns the largest nursery that there has been. */
static size_t build(void)
{
	size_t most = 0;

	for (size_t i = 0; i < 64; i++) {
		list_grow(0, NODES / 64, FALLOW_SPACE_YOUNG);
		most = size_max(most, world_stats().nursery_bytes);
	}
	return most;
}

TEST(nursery_is_no_more_than_can_be_promoted_in_time)
{
	WORLD_OPEN(.pause_goal_ns = MILLISECOND / 2);
	EXPECT_GE(MIB, build());
	EXPECT_LT(0, world_stats().concurrent_collections);
}

TEST_WITH(setting_is_the_goal_of_a_heap_that_has_none, .env = { "FALLOW_PAUSE= 0.5 MS" })
{
	WORLD_OPEN(0);
	EXPECT_GE(MIB, build());
	world_close();
	WORLD_OPEN(.pause_goal_ns = FALLOW_NO_PAUSE_GOAL);
	EXPECT_LT(MIB, build());
	EXPECT_EQ(0, world_stats().concurrent_collections);
	EXPECT_LT(0, world_stats().old_collections);
}

TEST(heap_that_is_marked_within_the_goal_is_stopped_for_it)
{
	WORLD_OPEN(.pause_goal_ns = FALLOW_NO_PAUSE_GOAL - 1);
	build();
	EXPECT_EQ(0, world_stats().concurrent_collections);
	EXPECT_LT(0, world_stats().old_collections);
}

TEST(stores_bring_a_young_collection_on_before_they_are_too_many_for_one)
{
	uint64_t before;

	WORLD_OPEN(.pause_goal_ns = MILLISECOND);
	list_grow(0, 100000, FALLOW_SPACE_NON_MOVABLE);
	world_collect(FALLOW_COLLECT_OLD);
	before = world_stats().young_collections;
	for (struct node *node = world_root(0); node; node = (struct node *)node->next) {
		fallow_store(world.thread, node, &node->other, 0);
		fallow_safepoint(world.thread);
	}
	EXPECT_EQ(before + 3, world_stats().young_collections);
}

TEST(heap_at_its_limit_still_finds_room)
{
	WORLD_OPEN(.limit = 32 * MIB, .pause_goal_ns = MILLISECOND / 10, .mark_threads = 1);
	for (size_t mib = 8; mib <= 26; mib += 2) {
		const size_t count = mib * MIB / sizeof(struct node);

		world_keep(0, NULL);
		ASSERT_EQ(count, list_grow(0, count, FALLOW_SPACE_YOUNG));
		ASSERT_EQ(count, list_check(0, 1));
		ASSERT_NE(NULL, fallow_allocate_array(world.thread, world.bytes, (30 - mib) * MIB));
	}
	EXPECT_LT(0, world_stats().concurrent_collections);
}

TEST(options_that_make_no_sense_are_refused)
{
	struct fallow_heap_options heap = { .size = sizeof(heap), .pause_goal_ns = 1 };
	struct fallow_class_options type = { .size = sizeof(type),
					     .fixed_size = 8,
					     .traces_concurrently = true };
	struct fallow_error error;

	EXPECT_EQ(NULL, fallow_heap_create(&heap, &error));
	EXPECT_MATCH("pause_goal_ns must be 100,000 or more, not 1", error.message);
	EXPECT_EQ(NULL, fallow_class_create(&type, &error));
	EXPECT_MATCH("*traces_concurrently needs trace as well", error.message);
}

TEST_HARNESS_MAIN
