// SPDX-License-Identifier: MIT
/* mallopt() does what it says yes to, and so do glibc's variables. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/kernel/geometry.h"
#include "selftests/harness/heap.h"

#define RESERVE (96 * MIB)
#define THREADS 6

FIXTURE(options){};
FIXTURE_MODES(options);

static uintptr_t fill_and_free(size_t size)
{
	char *block = malloc(size);
	const uintptr_t address = (uintptr_t)block;

	ASSERT_NE(NULL, block);
	memset(block, 1, size);
	free(block);
	return address;
}

static size_t resident_at(uintptr_t address, size_t size)
{
	size_t resident = 0;

	for_each_page(page, ((struct span){ (char *)address, size }))
		resident += process_resident_if_mapped(page, geometry_page());
	return resident;
}

TEST_F(options, only_what_glibc_refuses_is_refused)
{
	EXPECT_EQ(0, mallopt(M_MXFAST, -1));
	EXPECT_EQ(0, mallopt(M_MXFAST, 161));
	EXPECT_EQ(1, mallopt(M_MXFAST, 160));
	for (int parameter = M_ARENA_MAX; parameter <= M_TRIM_THRESHOLD; parameter++) {
		EXPECT_EQ(1, mallopt(parameter, 0));
		EXPECT_EQ(1, mallopt(parameter, -1));
	}
	heap_exercise();
}

/* Rounds show by the threads' caches, which they still empty. */
static void wait_for_rounds(void)
{
	for (int round = 0; round < 6; round++) {
		free(malloc(20 * KIB));
		ASSERT_TRUE(EVENTUALLY((free(malloc(300 * KIB)), mallinfo2().fsmblks < 20 * KIB)));
	}
}

static void expect_reserve_to_stay(void)
{
	const uintptr_t reserve = fill_and_free(RESERVE);

	wait_for_rounds();
	EXPECT_EQ(RESERVE, resident_at(reserve, RESERVE));
	/* Without the request, this would push out what cannot serve it. */
	free(valloc(4 * RESERVE));
	EXPECT_EQ(RESERVE, resident_at(reserve, RESERVE));
	EXPECT_EQ(1, malloc_trim(0));
	EXPECT_GE(RESERVE / 2, resident_at(reserve, RESERVE));
}

TEST_F_WITH(options, reserve_stays_until_it_is_trimmed, .env = { "FALLOW_RETURN_AFTER=5ms" })
{
	ASSERT_EQ(1, mallopt(M_TRIM_THRESHOLD, -1));
	ASSERT_EQ(1, mallopt(M_MMAP_MAX, 0));
	expect_reserve_to_stay();
}

TEST_F_WITH(options, reserve_can_be_asked_for_by_variables,
	    .env = { "FALLOW_RETURN_AFTER=5ms", "MALLOC_TOP_PAD_=1000000000",
		     "MALLOC_MMAP_MAX_=0" })
{
	expect_reserve_to_stay();
}

TEST_F_WITH(options, free_pages_in_slabs_stay_too, .env = { "FALLOW_RETURN_AFTER=5ms" })
{
	static char *blocks[4096];
	uint64_t before;

	ASSERT_EQ(1, mallopt(M_TRIM_THRESHOLD, -1));
	ASSERT_EQ(1, mallopt(M_MMAP_MAX, 0));
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = memset(malloc(4 * KIB), 1, 4 * KIB);
	before = heap_stats().returned_bytes;
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		if (i % 8)
			free(blocks[i]);
	}
	wait_for_rounds();
	EXPECT_EQ(before, heap_stats().returned_bytes);
}

TEST_F(options, calloc_uses_the_reserve)
{
	uint64_t before;

	ASSERT_EQ(1, mallopt(M_TRIM_THRESHOLD, -1));
	ASSERT_EQ(1, mallopt(M_MMAP_MAX, 0));
	fill_and_free(RESERVE);
	before = heap_stats().fresh_bytes;
	EXPECT_TRUE(pattern_is_zero(calloc(1, RESERVE / 2), RESERVE / 2));
	EXPECT_EQ(before, heap_stats().fresh_bytes);
}

TEST_F_WITH(options, free_trims_to_the_threshold, .env = { "FALLOW_RETURN_AFTER=1000s" })
{
	const size_t threshold = 4 * geometry_unit();
	size_t resident;

	ASSERT_EQ(1, mallopt(M_TRIM_THRESHOLD, (int)threshold));
	ASSERT_EQ(1, mallopt(M_MMAP_MAX, 0));
	resident = resident_at(fill_and_free(3 * threshold), 3 * threshold);
	EXPECT_LE(threshold - geometry_unit(), resident);
	EXPECT_GE(threshold + 2 * geometry_unit(), resident);
}

TEST_F_WITH(options, blocks_from_the_mmap_threshold_go_back_at_once,
	    .env = { "FALLOW_RETURN_AFTER=1000s" })
{
	ASSERT_EQ(1, mallopt(M_MMAP_THRESHOLD, 512 * KIB));
	for (int i = 0; i < 100; i++)
		ASSERT_EQ(0, resident_at(fill_and_free(MIB), MIB));
	EXPECT_EQ(384 * KIB, resident_at(fill_and_free(384 * KIB), 384 * KIB));
}

static bool holds_only(uintptr_t address, size_t size, unsigned char byte)
{
	return !memcmp((void *)address, &byte, 1) &&
	       !memcmp((void *)address, (void *)(address + 1), size - 1);
}

TEST_F_WITH(options, perturb_fills_blocks_as_they_come_and_go,
	    .env = { "FALLOW_RETURN_AFTER=1000s" })
{
	static const size_t sizes[] = { 24, 3000, 50 * KIB, 200 * KIB, MIB };

	free(malloc(sizes[0]));
	ASSERT_EQ(1, mallopt(M_PERTURB, 0x1a5));
	for (size_t i = 0; i < 3 * ARRAY_SIZE(sizes); i++) {
		const size_t size = sizes[i % ARRAY_SIZE(sizes)];
		char *block = malloc(size);
		const volatile uintptr_t address = (uintptr_t)block;

		EXPECT_TRUE(holds_only(address, size, 0x5a));
		free(block);
		EXPECT_TRUE(size >= 128 * KIB || holds_only(address, size, 0xa5));
		block = calloc(1, size);
		EXPECT_TRUE(pattern_is_zero(block, size));
		free(block);
	}
}

TEST_F(options, no_block_is_in_a_fast_bin_once_they_are_off)
{
	free(malloc(24));
	ASSERT_EQ(1, mallopt(M_MXFAST, 0));
	EXPECT_EQ(0, mallinfo2().smblks);
	EXPECT_EQ(0, mallinfo2().fsmblks);
}

static pthread_barrier_t all_allocated;

static void *allocate_beside_others(void *size)
{
	void *block = malloc((size_t)size);

	pthread_barrier_wait(&all_allocated);
	return block;
}

/* Each arena has slabs of its own, and a thread's first batch of this size is a small part of one. */
TEST_F(options, threads_share_one_arena_when_told_to)
{
	pthread_t threads[THREADS];
	uintptr_t lowest = UINTPTR_MAX, highest = 0;

	ASSERT_EQ(1, mallopt(M_ARENA_MAX, 1));
	pthread_barrier_init(&all_allocated, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = process_start_thread(allocate_beside_others, (void *)48);
	for (size_t i = 0; i < THREADS; i++) {
		const uintptr_t block = (uintptr_t)process_join_thread(threads[i]);

		lowest = size_min(lowest, block);
		highest = size_max(highest, block);
	}
	EXPECT_GE(16 * KIB, highest - lowest);
}

TEST_HARNESS_MAIN
