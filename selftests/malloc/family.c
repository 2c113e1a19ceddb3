// SPDX-License-Identifier: MIT
/* The functions that allocate give glibc's results, alignment and errno. */
#include <malloc.h>

#include "base/port/port.h"
#include "selftests/harness/heap.h"
#include "selftests/malloc/either.h"

/* Volatile here and below, so that the compiler neither warns of a bad value nor acts on it. */
static const volatile size_t too_large = (size_t)PTRDIFF_MAX + 1;
static void *(*volatile resize)(void *, size_t) = realloc;

static const size_t sizes[] = {
	0,   1,		  16, 17, 100, 1000, 4 * KIB, 5000, 64 * KIB, 256 * KIB, 256 * KIB + 1,
	MIB, 4 * MIB + 1,
};

FIXTURE(family){};
FIXTURE_EITHER_MALLOC(family);

/* All of a block's usable size may be written without harm to the blocks around it. */
static void expect_good_blocks(void **blocks, size_t count, size_t size, size_t alignment)
{
	for (size_t i = 0; i < count; i++) {
		ASSERT_NE(NULL, blocks[i]);
		ASSERT_EQ(0, misalignment(blocks[i], alignment));
		ASSERT_LE(size, malloc_usable_size(blocks[i]));
		pattern_fill(blocks[i], malloc_usable_size(blocks[i]), i);
	}
	for (size_t i = 0; i < count; i++) {
		ASSERT_TRUE(pattern_holds(blocks[i], malloc_usable_size(blocks[i]), i));
		free(blocks[i]);
	}
}

static void expect_good_size(size_t size)
{
	void *blocks[] = { malloc(size), calloc(1, size), resize(NULL, size),
			   reallocarray(NULL, size, 1) };

	ASSERT_TRUE(pattern_is_zero(blocks[1], size));
	/* No size is rounded up by much more than a quarter. */
	ASSERT_GE(size + size / 4 + (size < 16 * KIB ? 32 : process_page_size()),
		  malloc_usable_size(blocks[0]));
	expect_good_blocks(blocks, ARRAY_SIZE(blocks), size, 16);
}

TEST_F(family, every_size_gives_an_aligned_block_of_its_own)
{
	for (size_t size = 0; size <= 4 * KIB; size++)
		expect_good_size(size);
	for (size_t power = 4 * KIB; power <= 4 * MIB; power *= 2) {
		for (size_t size = power; size < 2 * power;
		     size += power < MIB ? power / 8 : power) {
			expect_good_size(size - 1);
			expect_good_size(size);
			expect_good_size(size + 1);
		}
	}
}

TEST_F(family, zero_bytes_give_distinct_blocks)
{
	void *blocks[] = {
		malloc(0),	 malloc(0),	  calloc(0, 8), calloc(8, 0), calloc(0, too_large),
		resize(NULL, 0), memalign(64, 0), valloc(0),	pvalloc(0)
	};

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		for (size_t j = 0; j < i; j++)
			EXPECT_NE(blocks[i], blocks[j]);
	}
	expect_good_blocks(blocks, ARRAY_SIZE(blocks), 0, 16);
}

TEST_F(family, null_is_nothing_to_free_or_measure)
{
	free(NULL);
	EXPECT_EQ(0, malloc_usable_size(NULL));
}

TEST_F(family, free_leaves_errno_alone)
{
	for (size_t size = 1; size <= GIB; size *= 4) {
		void *block = malloc(size);

		errno = EDOM;
		free(block);
		EXPECT_EQ(EDOM, *(volatile int *)&errno);
	}
}

TEST_F(family, impossible_sizes_give_enomem)
{
	const volatile size_t root = (size_t)1 << 32;

	EXPECT_FAILS_WITH(ENOMEM, malloc(too_large));
	EXPECT_FAILS_WITH(ENOMEM, malloc(too_large - 1));
	EXPECT_FAILS_WITH(ENOMEM, calloc(root, root));
	EXPECT_FAILS_WITH(ENOMEM, calloc(too_large + 1, 2));
	EXPECT_FAILS_WITH(ENOMEM, resize(NULL, too_large));
	EXPECT_FAILS_WITH(ENOMEM, reallocarray(NULL, root, root));
	EXPECT_FAILS_WITH(ENOMEM, memalign(64, too_large));
	EXPECT_FAILS_WITH(ENOMEM, aligned_alloc(64, too_large));
	EXPECT_FAILS_WITH(ENOMEM, valloc(too_large));
	EXPECT_FAILS_WITH(ENOMEM, pvalloc(2 * too_large - 1));
}

TEST_F(family, realloc_keeps_contents_between_any_two_sizes)
{
	for (size_t from = 1; from < ARRAY_SIZE(sizes); from++) {
		for (size_t to = 1; to < ARRAY_SIZE(sizes); to++) {
			void *block = malloc(sizes[from]);
			size_t usable = malloc_usable_size(block);

			pattern_fill(block, usable, to);
			block = realloc(block, sizes[to]);
			ASSERT_NE(NULL, block);
			ASSERT_TRUE(pattern_holds(block, size_min(usable, sizes[to]), to));
			expect_good_blocks(&block, 1, sizes[to], 16);
		}
	}
}

#if PORT_REALLOC_FREES_FOR_ZERO
TEST_F_WITH(family, realloc_to_zero_frees_and_returns_null, WITHOUT_A_PAGER)
{
	uint64_t before = fallow_live_bytes();

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		EXPECT_NULL(realloc(malloc(sizes[i]), 0));
		EXPECT_NULL(reallocarray(malloc(sizes[i]), 0, 8));
	}
	EXPECT_EQ(before, fallow_live_bytes());
}
#else
TEST_F(family, realloc_to_zero_gives_a_block)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *blocks[] = { realloc(malloc(sizes[i]), 0),
				   reallocarray(malloc(sizes[i]), 0, 8) };

		expect_good_blocks(blocks, ARRAY_SIZE(blocks), 0, 16);
	}
}
#endif

TEST_F(family, failed_realloc_leaves_the_block_alone)
{
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *block = malloc(sizes[i]);

		pattern_fill(block, sizes[i], i);
		EXPECT_FAILS_WITH(ENOMEM, resize(block, too_large));
		EXPECT_FAILS_WITH(ENOMEM, resize(block, too_large / 2));
		EXPECT_TRUE(pattern_holds(block, sizes[i], i));
		free(block);
	}
}

TEST_F(family, every_alignment_is_honoured)
{
	for (size_t alignment = sizeof(void *); alignment <= 64 * MIB; alignment *= 2) {
		for (size_t i = 0; i < ARRAY_SIZE(sizes); i += 1 + i / 8) {
			void *blocks[] = { NULL, memalign(alignment, sizes[i]),
					   aligned_alloc(alignment, sizes[i]) };

			ASSERT_EQ(0, posix_memalign(&blocks[0], alignment, sizes[i]));
			expect_good_blocks(blocks, ARRAY_SIZE(blocks), sizes[i],
					   size_max(alignment, 16));
		}
	}
}

TEST_F(family, aligned_block_can_be_reallocated)
{
	for (size_t alignment = 32; alignment <= 8 * MIB; alignment *= 8) {
		void *block = memalign(alignment, 1000);

		pattern_fill(block, 1000, alignment);
		block = realloc(block, 3 * alignment + 1000);
		ASSERT_NE(NULL, block);
		EXPECT_TRUE(pattern_holds(block, 1000, alignment));
		free(block);
	}
}

TEST_F(family, posix_memalign_returns_its_error_and_leaves_the_result_alone)
{
	static const volatile size_t bad[] = { 0, 1, 2, 4, 12, 24, 4097, SIZE_MAX };
	void *block = &block;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EXPECT_EQ(EINVAL, posix_memalign(&block, bad[i], 100));
	EXPECT_EQ(ENOMEM, posix_memalign(&block, 64, too_large));
	EXPECT_EQ(ENOMEM, posix_memalign(&block, too_large, 1));
	EXPECT_EQ(&block, block);
}

TEST_F(family, memalign_rounds_its_alignment_up_to_a_power_of_two)
{
	static const volatile size_t asked[] = { 0, 1, 3, 24, 100, 5000, 3 * MIB };
	static const size_t given[] = { 16, 16, 16, 32, 128, 8 * KIB, 4 * MIB };

	for (size_t i = 0; i < ARRAY_SIZE(asked); i++) {
		void *blocks[] = { memalign(asked[i], 40), memalign(asked[i], 40) };

		expect_good_blocks(blocks, ARRAY_SIZE(blocks), 40, given[i]);
	}
	EXPECT_FAILS_WITH(EINVAL, memalign(too_large + 1, 1));
	EXPECT_FAILS_WITH(ENOMEM, memalign(too_large, 1));
}

/* glibc rounded such an alignment up until 2.38, and has refused it since. */
TEST_F(family, aligned_alloc_never_misaligns_for_a_bad_alignment)
{
	const volatile size_t alignment = 96;
	void *block = aligned_alloc(alignment, 10);

	if (block)
		expect_good_blocks(&block, 1, 10, 128);
	else
		EXPECT_EQ(EINVAL, errno);
}

TEST_F(family, valloc_aligns_to_a_page_and_pvalloc_gives_whole_pages)
{
	size_t page = process_page_size();

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *aligned[] = { valloc(sizes[i]), valloc(sizes[i]) };
		void *whole[] = { pvalloc(sizes[i]), pvalloc(sizes[i]) };

		expect_good_blocks(aligned, ARRAY_SIZE(aligned), sizes[i], page);
		expect_good_blocks(whole, ARRAY_SIZE(whole), align_up(sizes[i], page), page);
	}
}

TEST_HARNESS_MAIN
