// SPDX-License-Identifier: MIT
/* Blocks are cleared, moved and reused without needless work on their pages. */
#include <errno.h>
#include <sched.h>
#include <string.h>

#include "base/kernel/geometry.h"
#include "selftests/harness/heap.h"

FIXTURE(pages){};
FIXTURE_MODES(pages);

static void dirty_and_calloc(size_t size, bool trim)
{
	char *blocks[32];
	size_t count = size_clamp(4 * MIB / size, 2, ARRAY_SIZE(blocks));

	for (size_t i = 0; i < count; i++) {
		blocks[i] = fallow_malloc(size);
		ASSERT_NE(NULL, blocks[i]);
		memset(blocks[i], 0xff, fallow_usable_size(blocks[i]));
	}
	/* One stays, so that only a part of its slab can be returned. */
	for (size_t i = 1; i < count; i++)
		fallow_free(blocks[i]);
	if (trim)
		fallow_trim();
	for (size_t i = 1; i < count; i++) {
		blocks[i] = fallow_calloc(1, size);
		ASSERT_NE(NULL, blocks[i]);
		ASSERT_TRUE(pattern_is_zero(blocks[i], size));
	}
	for (size_t i = 0; i < count; i++)
		fallow_free(blocks[i]);
}

TEST_F(pages, calloc_clears_reused_memory)
{
	for (size_t size = 1; size <= 8 * MIB; size = size * 5 / 2 + 1) {
		dirty_and_calloc(size, false);
		dirty_and_calloc(size, true);
	}
}

TEST_F(pages, calloc_does_not_touch_a_fresh_large_block)
{
	const size_t size = 256 * MIB;
	char *block;

	heap_start_pager();
	block = fallow_calloc(1, size);
	ASSERT_NE(NULL, block);
	EXPECT_GE(size / 16, process_resident_in(block, size));
	for (size_t at = 0; at < size; at += 17 * MIB)
		EXPECT_EQ(0, block[at]);
}

/* Without a pager or huge pages, nothing but calloc could bring these pages in. */
TEST_WITH(calloc_does_not_touch_fresh_blocks_of_middling_size,
	  .env = { "FALLOW_PAGER=off", "FALLOW_HUGE_PAGES=off" })
{
	for (size_t size = 256 * KIB; size <= 4 * MIB; size *= 2) {
		size_t resident = 0;

		for (int i = 0; i < 16; i++)
			resident += process_resident_in(fallow_calloc(1, size), size);
		EXPECT_GE(2 * size, resident);
	}
}

/* Each node has its own addresses and free memory, so a thread that migrated would meet others. */
static void stay_on_this_node(void)
{
	process_run_only_on(0, sched_getcpu());
}

TEST_F(pages, large_realloc_remaps_and_keeps_contents)
{
	const size_t filled = size_max(16 * MIB, 2 * geometry_unit());
	unsigned int moves = 0;
	char *block;

	heap_start_pager();
	stay_on_this_node();
	/* The ends of a block that lie in part of a unit are copied. */
	block = fallow_aligned_alloc(geometry_unit(), filled);
	ASSERT_NE(NULL, block);
	pattern_fill(block, filled, 1);
	/* So is a unit while the pager deals with a stray fault. */
	heap_settle_pager();
	for (size_t size = 2 * filled; size <= 16 * filled || !moves; size *= 2) {
		uint64_t remapped = heap_stats().remapped_bytes;
		uintptr_t old = (uintptr_t)block;

		/* Stands in the way of growth in place. */
		ASSERT_NE(NULL, fallow_malloc(size / 2));
		block = fallow_realloc(block, size);
		ASSERT_NE(NULL, block);
		ASSERT_TRUE(pattern_holds(block, filled, 1));
		if ((uintptr_t)block != old) {
			moves++;
			EXPECT_LE(remapped + size / 2, heap_stats().remapped_bytes);
		}
		/* A copy would have written the untouched part, beyond what a pager runs ahead. */
		if (size >= 16 * filled)
			EXPECT_EQ(0, process_resident_in(block + 6 * filled, 2 * filled));
	}
}

TEST_F(pages, shrinking_a_large_block_keeps_its_place_and_frees_the_rest)
{
	char *block = fallow_malloc(64 * MIB);
	uintptr_t old = (uintptr_t)block;

	ASSERT_NE(NULL, block);
	pattern_fill(block, 5 * MIB, 2);
	block = fallow_realloc(block, 5 * MIB);
	ASSERT_EQ(old, block);
	EXPECT_TRUE(pattern_holds(block, 5 * MIB, 2));
	EXPECT_GE(8 * MIB, heap_stats().used_bytes);
}

TEST_F_WITH(pages, freed_large_block_is_reused_with_its_pages, .env = { "FALLOW_RETURN_AFTER=1h" })
{
	const size_t size = 8 * MIB;

	stay_on_this_node();
	heap_release(heap_grow(size, size));
	for (int round = 0; round < 4; round++) {
		char *block = fallow_malloc(size);

		ASSERT_NE(NULL, block);
		EXPECT_LE(size, process_resident_in(block, size));
		fallow_free(block);
	}
}

static void *grow_and_keep_a_few(void *kept)
{
	struct chain *first = heap_grow(2 * MIB, 0);

	ASSERT_TRUE(heap_extend(kept, 1000));
	heap_release(first);
	return heap_grow(MIB, 0);
}

TEST_F_WITH(pages, gaps_shorter_than_a_unit_make_way_for_a_very_large_block,
	    .env = { "FALLOW_RETURN_AFTER=never" })
{
	void *gaps[24];

	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
		gaps[i] = fallow_malloc(MIB);
		ASSERT_NE(NULL, fallow_malloc(MIB / 2));
	}
	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++)
		fallow_free(gaps[i]);
	ASSERT_NE(NULL, fallow_malloc(128 * MIB));
	EXPECT_GE(heap_stats().returned_bytes, ARRAY_SIZE(gaps) * MIB / 2);
}

TEST_F_WITH(pages, exited_threads_memory_is_reused, .env = { "FALLOW_RETURN_AFTER=never" })
{
	struct chain *kept = NULL;
	uint64_t warm = 0;

	for (int round = 0; round < 40; round++) {
		heap_release(process_join_thread(process_start_thread(grow_and_keep_a_few, &kept)));
		if (round == 7)
			warm = heap_stats().peak_used_bytes;
	}
	EXPECT_GE(warm + 8 * MIB, heap_stats().peak_used_bytes);
	heap_release(kept);
	EXPECT_FALLS_TO(heap_stats().live_bytes, heap_live_at_start);
}

static pthread_barrier_t turn;

static void *consume(void *slot)
{
	struct chain *chain;

	do {
		pthread_barrier_wait(&turn);
		chain = *(struct chain **)slot;
		heap_release(chain);
		pthread_barrier_wait(&turn);
	} while (chain);
	return NULL;
}

TEST_F_WITH(pages, blocks_freed_by_a_consumer_return_to_the_producer,
	    .env = { "FALLOW_RETURN_AFTER=never" })
{
	struct chain *slot = NULL;
	pthread_t consumer;

	ASSERT_EQ(0, pthread_barrier_init(&turn, NULL, 2));
	consumer = process_start_thread(consume, &slot);
	for (int left = 48; left >= 0; left--) {
		slot = left ? heap_grow(MIB, 200) : NULL;
		pthread_barrier_wait(&turn);
		pthread_barrier_wait(&turn);
	}
	process_join_thread(consumer);
	EXPECT_GE(8 * MIB, heap_stats().peak_used_bytes);
}

TEST(small_heap_starts_no_thread_and_uses_small_pages)
{
	char *block = fallow_malloc(100);

	heap_grow(MIB, 0);
	heap_await_mode(FALLOW_PAGER_OFF);
	EXPECT_GT(2 * MIB, process_resident_in(address_down(block, 2 * MIB), 2 * MIB));
}

TEST(aligned_alloc_wants_a_power_of_two)
{
	static const size_t bad[] = { 0, 3, 24, 4097, SIZE_MAX };

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		errno = 0;
		EXPECT_NULL(fallow_aligned_alloc(bad[i], 8));
		EXPECT_EQ(EINVAL, errno);
	}
}

/* Each is in the way of another's growth. */
TEST_F(pages, blocks_that_grow_in_small_steps_are_copied_a_few_times_over)
{
	char *blocks[16] = { 0 };
	size_t copied = 0;

	for (size_t size = 4 * KIB; size <= 2 * MIB; size += 4 * KIB) {
		for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
			const uintptr_t old = (uintptr_t)blocks[i];

			blocks[i] = fallow_realloc(blocks[i], size);
			ASSERT_NE(NULL, blocks[i]);
			copied += (uintptr_t)blocks[i] == old ? 0 : size;
		}
	}
	EXPECT_GE(8 * ARRAY_SIZE(blocks) * 2 * MIB, copied);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		fallow_free(blocks[i]);
}

TEST_HARNESS_MAIN
