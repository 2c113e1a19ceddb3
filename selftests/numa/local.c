/* SPDX-License-Identifier: MIT */
/* By default, a block is on the node of the thread that allocated it. */
#include <stdlib.h>

#include "selftests/numa/support/where.h"

#define GROWTH (24 * MIB)

FIXTURE(local){};
FIXTURE_MODES(local);

/* The pager is started on node 0, and the tests run on node 1. */
FIXTURE_SETUP(local)
{
	where_require_nodes(2);
	where_run_on(0, 0);
	heap_start_pager();
	where_run_on(1, 0);
}

static size_t supplied(void)
{
	struct fallow_stats stats = heap_stats();

	return stats.pager_moved_bytes + stats.pager_copied_bytes + stats.pager_populated_bytes;
}

TEST_F(local, small_blocks_follow_a_thread_that_migrates)
{
	EXPECT_ON_NODE(1, where_chain(where_grow(GROWTH, 0)));
	where_run_on(0, 0);
	EXPECT_ON_NODE(0, where_chain(where_grow(GROWTH, 0)));
	fallow_malloc_check();
}

TEST_F(local, middling_and_large_blocks_are_on_their_threads_node)
{
	EXPECT_ON_NODE(1, where_chain(where_grow(GROWTH / 2, 100 * KIB)));
	EXPECT_ON_NODE(1, where_chain(where_grow(GROWTH, 6 * MIB)));
	EXPECT_ON_NODE(1, where_chain(where_grow(2 * GROWTH, 2 * GROWTH)));
}

TEST_F(local, block_that_realloc_grows_stays_on_its_node)
{
	struct spread spread = { 0 };
	char *block = malloc(6 * MIB);

	pattern_fill(block, 6 * MIB, 1);
	heap_grow(MIB, MIB);
	block = realloc(block, GROWTH);
	ASSERT_NE(NULL, block);
	EXPECT_TRUE(pattern_holds(block, 6 * MIB, 1));
	pattern_fill(block, GROWTH, 2);
	where_add_block(&spread, block, GROWTH);
	EXPECT_ON_NODE(1, spread);
	free(block);
}

/* Node 1 is left with holes that are each too short for the blocks that follow. */
TEST_F(local, freed_pages_are_recycled_only_on_their_own_node)
{
	struct chain *holes[4];

	for (size_t i = 0; i < ARRAY_SIZE(holes); i++) {
		holes[i] = where_grow(5 * MIB, 5 * MIB);
		where_grow(MIB, MIB);
	}
	for (size_t i = 0; i < ARRAY_SIZE(holes); i++)
		heap_release(holes[i]);
	where_run_on(0, 0);
	EXPECT_ON_NODE(0, where_chain(where_grow(8 * MIB, 8 * MIB)));
	where_run_on(1, 0);
	EXPECT_ON_NODE(1, where_chain(where_grow(8 * MIB, 8 * MIB)));
}

struct errand {
	struct chain *to_free[2];
	struct spread spread;
};

static void *free_and_allocate_on_node_0(void *argument)
{
	struct errand *errand = argument;

	where_run_on(0, 0);
	free(malloc(1));
	heap_release(errand->to_free[0]);
	heap_release(errand->to_free[1]);
	errand->spread = where_chain(where_grow(GROWTH / 2, 0));
	return NULL;
}

TEST_F_WITH(local, memory_freed_from_another_node_is_reused_on_its_own,
	    .env = { "FALLOW_RETURN_AFTER=never" })
{
	struct errand errand = { { where_grow(GROWTH / 2, 0), where_grow(GROWTH / 2, 100 * KIB) },
				 { { 0 }, 0 } };
	size_t fresh;

	process_join_thread(process_start_thread(free_and_allocate_on_node_0, &errand));
	EXPECT_ON_NODE(0, errand.spread);

	fresh = heap_stats().fresh_bytes;
	EXPECT_ON_NODE(1, where_chain(where_grow(GROWTH / 2, 0)));
	EXPECT_LE(heap_stats().fresh_bytes - fresh, GROWTH / 16);
	fallow_malloc_check();
}

TEST_F(local, memory_that_was_returned_comes_back_on_its_node)
{
	struct spread spread = { 0 };
	char *block;

	heap_release(where_grow(2 * GROWTH, 0));
	fallow_trim();
	block = malloc(GROWTH);
	where_run_on(0, 0);
	pattern_fill(block, GROWTH, 1);
	where_add_block(&spread, block, GROWTH);
	EXPECT_ON_NODE(1, spread);
	free(block);
}

TEST_F(local, counters_show_bytes_by_node_and_space)
{
	const size_t before = fallow_numa_used_bytes(FALLOW_SPACE_MALLOC, 0);
	struct chain *chain = heap_grow(GROWTH, GROWTH);

	/* Node 0 gains nothing and keeps what is live, but an empty slab may go at any time. */
	EXPECT_LE(fallow_numa_used_bytes(FALLOW_SPACE_MALLOC, 0), before);
	EXPECT_LE(HEAP_PAGER_GROWTH, fallow_numa_used_bytes(FALLOW_SPACE_MALLOC, 0));
	EXPECT_LE(GROWTH, fallow_numa_used_bytes(FALLOW_SPACE_MALLOC, 1));
	EXPECT_EQ(0, fallow_numa_used_bytes(FALLOW_SPACE_YOUNG, 1));
	EXPECT_EQ(1, fallow_numa_node_of(chain));
}

TEST_F(local, each_node_in_use_has_its_own_pager_threads)
{
	pid_t helpers[PROCESS_HELPERS_MAX];
	const size_t before = supplied();
	size_t on_node_1 = 0;

	where_grow(GROWTH, 0);
	for (size_t count = process_helpers(helpers); count--;)
		on_node_1 += !(process_thread_status(helpers[count], "Cpus_allowed:", 16) & 1);
	/* One fills, and in faults mode another answers faults. */
	EXPECT_EQ((modes_expected() != FALLOW_PAGER_OFF) +
			  (modes_expected() == FALLOW_PAGER_FAULTS),
		  on_node_1);
	EXPECT_EQ(variant->asked != FALLOW_PAGER_OFF, supplied() > before);
}

TEST_HARNESS_MAIN
