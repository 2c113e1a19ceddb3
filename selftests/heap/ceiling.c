/* SPDX-License-Identifier: MIT */
/* How far a heap grows past its live data, by default and as its options ask. */
#include <math.h>

#include "selftests/heap/support/world.h"

#define LIVE (64 * MIB)
#define PIECE KIB

/* Keeps @live bytes in a table, and replaces the oldest until @total have been allocated or one is refused. */
static size_t turn_over(size_t live, size_t total)
{
	const size_t count = live / (PIECE + sizeof(fallow_value));
	size_t done = 0;

	world_keep(0, world_new(world.vector, count, FALLOW_SPACE_NON_MOVABLE));
	for (; done < total / PIECE; done++) {
		void *piece = fallow_allocate_array(world.thread, world.bytes,
						    PIECE - sizeof(struct bytes));
		struct vector *table = world_root(0);

		if (!piece)
			break;
		fallow_store(world.thread, table, &table->slots[done % count], (fallow_value)piece);
	}
	return done * PIECE;
}

static size_t peak_while_turning_over(void)
{
	ASSERT_EQ(8 * LIVE, turn_over(LIVE, 8 * LIVE));
	return world_stats().peak_committed_bytes;
}

FIXTURE(heap){};

FIXTURE_VARIANT(heap)
{
	struct fallow_heap_options options;
	size_t most;
};

FIXTURE_VARIANT_ADD(heap, by_default){ { 0 }, 2 * LIVE };
FIXTURE_VARIANT_ADD(heap, shared){ { .is_shared = true }, 2 * LIVE };
FIXTURE_VARIANT_ADD(heap, barrier_free){ { .barrier_free = true }, 2 * LIVE };
FIXTURE_VARIANT_ADD(heap, factor){ { .growth_factor = 1.4 }, LIVE / 10 * 14 };
FIXTURE_VARIANT_ADD(heap, factor_under_a_limit){ { .growth_factor = 1.4, .limit = 8 * LIVE },
						 LIVE / 10 * 14 };
FIXTURE_VARIANT_ADD(heap, soft_limit){ { .soft_limit = LIVE / 10 * 13 }, LIVE / 10 * 13 };
FIXTURE_VARIANT_ADD(heap, soft_limit_below_the_live_data){ { .soft_limit = LIVE / 2 },
							   LIVE / 10 * 13 };

TEST_F(heap, stays_under_its_ceiling)
{
	world_open(variant->options);
	EXPECT_LE(peak_while_turning_over(), variant->most + 2 * REGION);
	EXPECT_LE(world_stats().old_collections, 160);
}

TEST(initial_size_puts_off_old_collections)
{
	WORLD_OPEN(.initial_size = 2 * LIVE, .nursery_size = MIB);
	turn_over(LIVE / 4, 2 * LIVE - MIB);
	EXPECT_EQ(0, world_stats().old_collections);
	turn_over(LIVE / 4, 2 * LIVE);
	EXPECT_LT(0, world_stats().old_collections);
}

TEST(nursery_keeps_the_size_that_it_is_given)
{
	WORLD_OPEN(.nursery_size = 5 * MIB, .limit = 8 * LIVE);
	turn_over(LIVE / 4, 52 * MIB);
	EXPECT_EQ(5 * MIB, world_stats().nursery_bytes);
	EXPECT_EQ(10, world_collections());
}

TEST(faulty_sizes_are_refused_by_name)
{
	static const struct {
		struct fallow_heap_options options;
		const char *pattern;
	} faults[] = {
		{ { .growth_factor = 1 }, "growth_factor *" },
		{ { .growth_factor = -2 }, "growth_factor *" },
		{ { .growth_factor = 200 }, "growth_factor *" },
		{ { .growth_factor = NAN }, "growth_factor *" },
		{ { .soft_limit = 64 }, "soft_limit *" },
		{ { .soft_limit = 3 * MIB, .limit = 2 * MIB }, "soft_limit *" },
		{ { .initial_size = 3 * MIB, .soft_limit = 2 * MIB }, "*initial_size *" },
		{ { .initial_size = SIZE_MAX }, "*initial_size *" },
		{ { .nursery_size = 64 }, "nursery_size *" },
		{ { .nursery_size = 3 * MIB, .limit = 2 * MIB }, "nursery_size *" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		struct fallow_heap_options options = faults[i].options;
		struct fallow_error error;

		options.size = sizeof(options);
		ASSERT_NULL(fallow_heap_create(&options, &error));
		EXPECT_EQ(EINVAL, error.code);
		EXPECT_MATCH(faults[i].pattern, error.message);
	}
}

static size_t reports;

static void count_report(struct fallow_thread *thread, size_t size, enum fallow_space space,
			 void *data)
{
	(void)thread, (void)size, (void)space, (void)data;
	reports++;
}

TEST(thrashing_heap_runs_out_of_memory_and_recovers)
{
	WORLD_OPEN(.limit = LIVE + LIVE / 64);
	EXPECT_LT(turn_over(LIVE, 4 * LIVE), 2 * LIVE);
	EXPECT_EQ(ENOMEM, fallow_last_error(world.thread)->code);
	EXPECT_MATCH("*collections free next to nothing", fallow_last_error(world.thread)->message);
	world_keep(0, NULL);
	EXPECT_EQ(4 * LIVE, turn_over(LIVE / 2, 4 * LIVE));
}

TEST(thrashing_is_reported_to_the_callback)
{
	WORLD_OPEN(.limit = LIVE + LIVE / 64, .out_of_memory = count_report);
	turn_over(LIVE, LIVE + LIVE / 4);
	EXPECT_LT(0, reports);
}

TEST(full_heap_with_young_garbage_is_not_thrashing)
{
	WORLD_OPEN(.limit = LIVE + LIVE / 16, .out_of_memory = count_report);
	ASSERT_EQ(LIVE, turn_over(LIVE, LIVE));
	world_litter(2 * LIVE);
	EXPECT_EQ(0, reports);
}

TEST(full_heap_with_native_garbage_is_not_thrashing)
{
	WORLD_OPEN(.limit = LIVE + LIVE / 8, .out_of_memory = count_report);
	ASSERT_EQ(LIVE, turn_over(LIVE, LIVE));
	for (size_t i = 0; world_stats().old_collections < 30; i++)
		ASSERT_NE(NULL, fallow_native_add(
					world.thread,
					world_keep(1 + i % 7, world_node(i, FALLOW_SPACE_YOUNG)),
					NULL, NULL, MIB));
	EXPECT_EQ(0, reports);
}

TEST(lasting_native_memory_does_not_make_a_heap_seem_to_thrash)
{
	WORLD_OPEN(.limit = LIVE + LIVE / 8, .out_of_memory = count_report);
	ASSERT_NE(NULL,
		  fallow_native_add(world.thread, world_keep(1, world_node(0, FALLOW_SPACE_OLD)),
				    NULL, NULL, 64 * LIVE));
	EXPECT_EQ(3 * LIVE, turn_over(LIVE, 3 * LIVE));
	EXPECT_EQ(0, reports);
}

/* The page that an object ends in is mostly waste, so this needs pages of 4 KiB to hold for an eighth. */
TEST(large_objects_waste_at_most_an_eighth)
{
	WORLD_OPEN(0);
	for (size_t size = 64 * KIB; size <= 170 * KIB; size += 21 * KIB) {
		const size_t count = 100, extra = process_page_size() - 4 * KIB;
		struct vector *table =
			world_keep(0, world_new(world.vector, count, FALLOW_SPACE_NON_MOVABLE));

		for (size_t i = 0; i < count; i++)
			fallow_store(
				world.thread, table, &table->slots[i],
				(fallow_value)world_new(world.bytes, size, FALLOW_SPACE_YOUNG));
		world_collect(FALLOW_COLLECT_FULL);
		EXPECT_LE(world_stats().committed_bytes, count * (size + size / 8 + extra));
	}
}

TEST_HARNESS_MAIN
