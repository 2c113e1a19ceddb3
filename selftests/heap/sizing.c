/* SPDX-License-Identifier: MIT */
/* A heap grows with what survives, and gives memory back. */
#include "selftests/heap/support/world.h"

#define LIVE (48 * MIB)
#define SAMPLES 48

FIXTURE(sizing)
{
	void *pages[SAMPLES];
};

/* A pause goal would make the sizes follow the clock. */
FIXTURE_SETUP(sizing)
{
	WORLD_OPEN(.pause_goal_ns = FALLOW_NO_PAUSE_GOAL);
}

/* Notes a page in each MiB, so that a sanitizer's own memory is left out of the figures. */
static void grow(void **pages)
{
	for (size_t i = 0; i < SAMPLES; i++) {
		for (size_t done = 0; done < LIVE / SAMPLES; done += 8 * KIB) {
			struct vector *vector = world_new(world.vector, KIB - 2, FALLOW_SPACE_OLD);

			for (size_t slot = 0; slot < KIB - 2; slot += 256)
				vector->slots[slot] = world.roots[0];
			world_keep(0, vector);
		}
		pages[i] = (void *)(world.roots[0] / process_page_size() * process_page_size());
	}
}

static size_t resident(void *const *pages)
{
	size_t count = 0;

	for (size_t i = 0; i < SAMPLES; i++)
		count += process_resident_if_mapped(pages[i], process_page_size()) != 0;
	return count;
}

TEST_F(sizing, garbage_alone_does_not_grow_the_heap)
{
	const size_t nursery = world_stats().nursery_bytes;

	world_litter(16 * nursery);
	EXPECT_EQ(nursery, world_stats().nursery_bytes);
	EXPECT_LE(world_stats().peak_committed_bytes, nursery + REGION);
	EXPECT_EQ(world_collections(), world_stats().young_collections);
}

/* Few objects and little copying keep the pauses short, as growth also requires. */
static bool nursery_outgrows(size_t size)
{
	world_keep(0, world_new(world.bytes, REGION, FALLOW_SPACE_YOUNG));
	for (size_t i = 0; i < 16; i++)
		world_new(world.bytes, 64 * KIB, FALLOW_SPACE_YOUNG);
	return world_stats().nursery_bytes > size;
}

TEST_F(sizing, nursery_grows_with_survival_and_shrinks_without)
{
	const size_t least = world_stats().nursery_bytes;

	ASSERT_TRUE(EVENTUALLY(nursery_outgrows(least)));
	world_keep(0, NULL);
	for (size_t i = 0; i < 100000 && world_stats().nursery_bytes > least; i++)
		world_new(world.bytes, 64 * KIB, FALLOW_SPACE_YOUNG);
	EXPECT_EQ(least, world_stats().nursery_bytes);
}

TEST_F(sizing, old_garbage_is_collected_unasked)
{
	for (size_t done = 0; done < 256 * MIB / SCALE; done += 8 * KIB)
		world_new(world.bytes, 8 * KIB, FALLOW_SPACE_OLD);
	EXPECT_LT(0, world_stats().old_collections);
	EXPECT_LE(world_stats().peak_committed_bytes, 32 * MIB);
}

/* The dead end of the queue is old, and leads to every young node. */
TEST_F(sizing, young_collections_rest_while_they_only_promote_garbage)
{
	world_keep(0, world_node(0, FALLOW_SPACE_YOUNG));
	while (world_stats().old_collections < 40) {
		for (size_t i = 0; i < 10000; i++) {
			struct node *node = world_node(i, FALLOW_SPACE_YOUNG),
				    *last = world_root(0);

			fallow_store(world.thread, last, &last->next,
				     (fallow_value)world_keep(0, node));
		}
	}
	EXPECT_GT(30, world_stats().young_collections);
}

TEST_F(sizing, old_objects_that_die_are_found_while_nothing_is_promoted)
{
	grow(self->pages);
	world_collect(FALLOW_COLLECT_OLD);
	world_keep(0, NULL);
	for (size_t i = 0; i < 300 * LIVE / MIB && world_stats().committed_bytes > LIVE / 2; i++)
		fallow_native_add(world.thread, world_node(i, FALLOW_SPACE_YOUNG), NULL, NULL, MIB);
	EXPECT_GE(LIVE / 2, world_stats().committed_bytes);
}

TEST_F(sizing, full_collection_gives_memory_back_at_once)
{
	grow(self->pages);
	ASSERT_EQ(SAMPLES, resident(self->pages));
	world_keep(0, NULL);
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(0, world_stats().committed_bytes);
	EXPECT_LE(resident(self->pages), SAMPLES / 8);
}

TEST_F_WITH(sizing, shrunken_heap_gives_memory_back_unasked, .env = { "FALLOW_RETURN_AFTER=0.1s" })
{
	grow(self->pages);
	world_keep(0, NULL);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0, world_stats().committed_bytes);
	EXPECT_FALLS_TO(resident(self->pages), SAMPLES / 4);
}

TEST_F(sizing, idle_time_gives_memory_back_and_then_is_not_wanted)
{
	uint64_t collections;

	grow(self->pages);
	world_keep(0, NULL);
	EXPECT_FALSE(fallow_report_idle(world.thread, UINT64_MAX));
	EXPECT_LE(resident(self->pages), SAMPLES / 8);
	collections = world_collections();
	EXPECT_FALSE(fallow_report_idle(world.thread, UINT64_MAX));
	EXPECT_EQ(collections, world_collections());
}

TEST_F(sizing, too_little_idle_time_is_left_unused)
{
	world_litter(MIB);
	EXPECT_TRUE(fallow_report_idle(world.thread, 1));
	EXPECT_EQ(0, world_collections());
}

TEST_HARNESS_MAIN
