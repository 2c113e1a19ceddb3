// SPDX-License-Identifier: MIT
/* Pages that fit nothing are moved to where they are needed, and so are those of a block that grows. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "selftests/pager/support/pace.h"

#define HOLES 8
#define HOLE_SIZE (2 * geometry_unit())
#define BLOCK_SIZE (6 * geometry_unit())

FIXTURE(recycling){};
FIXTURE_VARIANT(recycling){};

FIXTURE_VARIANT_ADD_WITH(recycling, uffd_user,
			 .env = { "FALLOW_PAGER=uffd", "FALLOW_RETURN_AFTER=1000s" },
			 .user = USER_ORDINARY, .before_exec = modes_before_exec){};

FIXTURE_SETUP(recycling)
{
	if (!modes_moves_permitted())
		SKIP("the kernel cannot move pages");
	if (geometry_page() != 4 * KIB)
		SKIP("its sizes are for pages of 4 KiB");
	pace_start();
}

static char *take_filled(size_t size, uint64_t seed)
{
	char *block = fallow_malloc(size);

	ASSERT_NE(NULL, block);
	pattern_fill(block, size, seed);
	return block;
}

struct heap_with_holes {
	char *holes[HOLES];
	char *kept[HOLES];
};

static struct heap_with_holes prepare_holes(void)
{
	struct heap_with_holes heap;

	fallow_trim();
	for (size_t i = 0; i < HOLES; i++) {
		heap.holes[i] = take_filled(HOLE_SIZE, 0);
		heap.kept[i] = take_filled(HOLE_SIZE, i);
	}
	return heap;
}

/* Returns how many bytes were recycled into a block that no hole fits. None are if the pager is slow to begin. */
static size_t allocate_past_holes(struct heap_with_holes heap, bool zeroed)
{
	const uint64_t before = heap_stats().recycled_bytes;
	size_t recycled;
	char *block;

	for (size_t i = 0; i < HOLES; i++)
		fallow_free(heap.holes[i]);
	block = zeroed ? fallow_calloc(1, BLOCK_SIZE) : fallow_malloc(BLOCK_SIZE);
	recycled = heap_stats().recycled_bytes - before;
	ASSERT_NE(NULL, block);
	EXPECT_LE(size_min(recycled, BLOCK_SIZE) / 2, process_resident_in(block, BLOCK_SIZE));
	EXPECT_TRUE(!zeroed || pattern_is_zero(block, BLOCK_SIZE));
	memset(block, 1, BLOCK_SIZE);

	/* The holes that have lost their pages are taken for zeros. */
	for (size_t i = 0; i < HOLES; i++) {
		heap.holes[i] = fallow_calloc(1, HOLE_SIZE);
		EXPECT_TRUE(heap.holes[i] && pattern_is_zero(heap.holes[i], HOLE_SIZE));
	}
	for (size_t i = 0; i < HOLES; i++) {
		EXPECT_TRUE(pattern_holds(heap.kept[i], HOLE_SIZE, i));
		fallow_free(heap.kept[i]);
		fallow_free(heap.holes[i]);
	}
	fallow_free(block);
	fallow_malloc_check();
	return recycled;
}

TEST_F(recycling, new_block_gets_the_pages_of_shorter_holes)
{
	EXPECT_TRUE(EVENTUALLY(allocate_past_holes(prepare_holes(), false) >= BLOCK_SIZE / 2));
}

TEST_F(recycling, calloc_clears_them)
{
	EXPECT_TRUE(EVENTUALLY(allocate_past_holes(prepare_holes(), true)));
}

TEST_F(recycling, pages_that_a_child_shares_stay_where_they_are)
{
	const struct heap_with_holes heap = prepare_holes();
	const pid_t child = fork();

	if (!child)
		pause();
	heap_start_pager();
	EXPECT_EQ(0, allocate_past_holes(heap, true));
	kill(child, SIGKILL);
	EXPECT_EQ(child, waitpid(child, NULL, 0));
}

/* Returns how many bytes were moved to let a block grow a little past its neighbour. */
static size_t grow_past_a_neighbour(void (*meanwhile)(const char *block))
{
	const uint64_t before = heap_stats().recycled_bytes;
	const size_t size = MIB + 64 * KIB;
	char *blocks[3], *grown;

	fallow_trim();
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = take_filled(size, i);
	if (meanwhile)
		meanwhile(blocks[1]);
	grown = fallow_realloc(blocks[1], fallow_usable_size(blocks[1]) + 1);
	ASSERT_NE(NULL, grown);
	blocks[1] = fallow_calloc(1, size);
	EXPECT_TRUE(pattern_is_zero(blocks[1], size));
	EXPECT_TRUE(pattern_holds(blocks[0], size, 0) && pattern_holds(grown, size, 1) &&
		    pattern_holds(blocks[2], size, 2));
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		fallow_free(blocks[i]);
	fallow_free(grown);
	fallow_malloc_check();
	return heap_stats().recycled_bytes - before;
}

TEST_F(recycling, growing_block_takes_its_pages_along)
{
	EXPECT_TRUE(EVENTUALLY(grow_past_a_neighbour(NULL) >= MIB));
}

/* A fork leaves every page shared, and a write makes one the parent's own again. */
static void share_all_but_the_start(const char *block)
{
	const pid_t child = fork();

	if (!child)
		_exit(0);
	ASSERT_EQ(child, waitpid(child, NULL, 0));
	for (size_t at = 0; at < 100 * KIB; at += KIB)
		((volatile char *)block)[at] = block[at];
	heap_release(heap_start_pager());
	fallow_trim();
}

static bool is_partial(size_t moved)
{
	return moved && moved < MIB;
}

TEST_F(recycling, pages_that_will_not_move_are_copied)
{
	EXPECT_TRUE(EVENTUALLY(is_partial(grow_past_a_neighbour(share_all_but_the_start))));
}

TEST_HARNESS_MAIN
