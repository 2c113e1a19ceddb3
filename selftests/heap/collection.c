/* SPDX-License-Identifier: MIT */
/* What each kind of collection does, and when the embedder has one happen. */
#include "selftests/heap/support/world.h"

#define PER_MIB (MIB / sizeof(struct node))

TEST(each_kind_is_counted_and_frees_its_own_spaces)
{
	struct fallow_heap_stats stats;

	WORLD_OPEN(0);
	for (enum fallow_space space = 0; space <= FALLOW_SPACE_NON_MOVABLE; space++)
		world_node(0, space);
	world_keep(0, world_node(0, FALLOW_SPACE_YOUNG));
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_EQ(FALLOW_SPACE_OLD, fallow_space_of(world_root(0)));
	EXPECT_EQ(3, world_count(world.node));
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(1, world_count(world.node));
	world_collect(FALLOW_COLLECT_FULL);
	stats = world_stats();
	EXPECT_EQ(1, stats.young_collections);
	EXPECT_EQ(1, stats.old_collections);
	EXPECT_EQ(1, stats.full_collections);
	EXPECT_LT(0, stats.longest_pause_ns);
	EXPECT_LE(stats.longest_pause_ns, stats.pause_ns);
}

static void fill_nursery(size_t bytes, size_t step)
{
	WORLD_OPEN(0);
	fallow_forbid_collection(world.thread);
	list_grow(0, bytes / sizeof(struct node), FALLOW_SPACE_YOUNG);
	list_thin(0, step);
	fallow_allow_collection(world.thread);
}

TEST(dense_regions_are_promoted_in_place)
{
	fill_nursery(8 * MIB, 1);
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_LE(world_stats().moved_bytes, MIB);
	EXPECT_EQ(8 * MIB, world_space(FALLOW_SPACE_OLD).used_bytes);
	EXPECT_EQ(8 * PER_MIB, list_check(0, 1));
}

TEST(sparse_regions_are_copied)
{
	fill_nursery(8 * MIB, 16);
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_EQ(MIB / 2, world_stats().moved_bytes);
	EXPECT_LE(world_stats().committed_bytes, MIB / 2 + REGION);
	EXPECT_EQ(PER_MIB / 2, list_check(0, 16));
}

TEST(full_collection_compacts_a_fragmented_heap)
{
	WORLD_OPEN(0);
	list_grow(0, 8 * PER_MIB, FALLOW_SPACE_OLD);
	list_thin(0, 4);
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_LE(world_stats().committed_bytes, 2 * MIB + REGION);
	EXPECT_EQ(2 * PER_MIB, list_check(0, 4));
}

TEST(fragmented_heap_at_its_limit_makes_room_for_a_huge_object)
{
	size_t count = 0;

	WORLD_OPEN(.limit = 8 * MIB);
	for (struct node *node;
	     (node = fallow_allocate_in(world.thread, world.node, 0, FALLOW_SPACE_OLD,
					FALLOW_ALLOCATE_TRY));) {
		node->next = world.roots[0];
		node->number = count++;
		world_keep(0, node);
	}
	ASSERT_EQ(8 * MIB, world_stats().committed_bytes);
	list_thin(0, 2);
	world_new(world.bytes, 3 * MIB, FALLOW_SPACE_OLD);
	EXPECT_EQ(8 * MIB, world_stats().limit_bytes);
	EXPECT_EQ(count / 2, list_check(0, 2));
}

TEST(non_movable_objects_stay_and_their_holes_are_reused)
{
	const void *head;

	WORLD_OPEN(0);
	list_grow(0, 2 * PER_MIB, FALLOW_SPACE_NON_MOVABLE);
	list_thin(0, 16);
	head = world_root(0);
	world_collect_each();
	list_grow(1, PER_MIB, FALLOW_SPACE_NON_MOVABLE);
	EXPECT_EQ(head, world_root(0));
	EXPECT_EQ(0, world_stats().moved_bytes);
	EXPECT_EQ(2 * MIB, world_stats().committed_bytes);
	EXPECT_EQ(PER_MIB / 8, list_check(0, 16));
}

static void *request_old(void *heap)
{
	fallow_request_collection(heap, FALLOW_COLLECT_OLD);
	fallow_request_collection(heap, FALLOW_COLLECT_YOUNG);
	return NULL;
}

TEST(requests_from_another_thread_are_met_once_at_the_next_poll)
{
	WORLD_OPEN(0);
	fallow_safepoint(world.thread);
	process_join_thread(process_start_thread(request_old, world.heap));
	EXPECT_EQ(0, world_collections());
	fallow_safepoint(world.thread);
	fallow_safepoint(world.thread);
	EXPECT_EQ(1, world_stats().old_collections);
	EXPECT_EQ(1, world_collections());
}

TEST(forbidding_grows_the_heap_and_defers_requests_until_the_outer_scope_ends)
{
	const struct node *node;

	WORLD_OPEN(0);
	node = world_node(5, FALLOW_SPACE_YOUNG);
	fallow_forbid_collection(world.thread);
	fallow_forbid_collection(world.thread);
	fallow_allow_collection(world.thread);
	fallow_request_collection(world.heap, FALLOW_COLLECT_FULL);
	fallow_safepoint(world.thread);
	world_litter(8 * MIB);
	EXPECT_EQ(-EBUSY, fallow_collect(world.thread, FALLOW_COLLECT_YOUNG));
	EXPECT_TRUE(fallow_report_idle(world.thread, UINT64_MAX));
	EXPECT_EQ(0, world_collections());
	EXPECT_EQ(5, node->number);
	fallow_allow_collection(world.thread);
	fallow_safepoint(world.thread);
	EXPECT_EQ(1, world_stats().full_collections);
}

TEST_WITH(allowing_too_often_is_reported, .signal = SIGABRT,
	  .message = "fallow: *no such scope has begun*")
{
	WORLD_OPEN(0);
	fallow_allow_collection(world.thread);
}

TEST_HARNESS_MAIN
