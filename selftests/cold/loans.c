// SPDX-License-Identifier: MIT
/* A child that reads all of its parent's cold pages stays small, and keeps what it writes. */
#include <stdlib.h>
#include <sys/mman.h>

#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

#define SIZE (96 * MIB)
#define PIECE (4 * KIB)
#define PIECES (SIZE / PIECE)

/* It is prime, so its multiples meet every piece. */
#define STRIDE 7919

/* It holds the pattern of each piece's number. */
static char *heap;

static char *piece_at(size_t number)
{
	return heap + number * PIECE;
}

FIXTURE(loan){};
FIXTURE_STORES(loan);

FIXTURE_SETUP(loan)
{
	chill_start();
	ASSERT_NE(NULL, heap = aligned_alloc(CHILL_SIZE, SIZE));
	for (size_t number = 0; number < PIECES; number++)
		pattern_fill(piece_at(number), PIECE, number);
	chill_all_but(0, heap, SIZE);
}

/* Returns the most that was resident meanwhile. */
static size_t read_all(size_t stride, size_t (*seed_of)(size_t number))
{
	size_t most = 0;

	for (size_t i = 0; i < PIECES; i++) {
		const size_t number = i * stride % PIECES;

		ASSERT_TRUE(pattern_holds(piece_at(number), PIECE, seed_of(number)));
		if (i % 256 == 0)
			most = size_max(most, process_resident_in(heap, SIZE));
	}
	return most;
}

static size_t first_seed(size_t number)
{
	return number;
}

FIXTURE_TEARDOWN(loan)
{
	read_all(1, first_seed);
}

static void read_in_both_orders(void)
{
	const struct fallow_stats before = heap_stats();

	EXPECT_GT(SIZE / 2, read_all(1, first_seed));
	EXPECT_GT(SIZE / 2, read_all(STRIDE, first_seed));
	/* Nothing has been compressed again, so the parent still shares it all. */
	EXPECT_GE(before.cold_stored_bytes, heap_stats().cold_stored_bytes);
}

TEST_F_TIMEOUT(loan, child_that_reads_everything_stays_small, 120)
{
	EXPECT_EQ(0, spawn_fork(read_in_both_orders));
}

static size_t second_seed(size_t number)
{
	return number % 5 ? number : PIECES + number;
}

static void read_second_seeds(void)
{
	read_all(1, second_seed);
}

static void write_some_and_fork(void)
{
	for (size_t number = 0; number < PIECES; number += 5)
		pattern_fill(piece_at(number), PIECE, second_seed(number));
	read_second_seeds();
	EXPECT_EQ(0, spawn_fork(read_second_seeds));
	chill_all_but(0, heap, SIZE);
	read_second_seeds();
}

TEST_F_TIMEOUT(loan, child_keeps_what_it_writes, 120)
{
	EXPECT_EQ(0, spawn_fork(write_some_and_fork));
}

static void discard_what_has_been_read(void)
{
	for (size_t number = 0; number < PIECES; number++)
		ASSERT_TRUE(pattern_holds(piece_at(number), PIECE, number));
	ASSERT_EQ(0, madvise(heap + SIZE / 2, SIZE / 2, MADV_DONTNEED));
	for (size_t number = 0; number < PIECES / 2; number++)
		ASSERT_TRUE(pattern_holds(piece_at(number), PIECE, number));
	EXPECT_TRUE(pattern_is_zero(heap + SIZE / 2, SIZE / 2));
}

TEST_F_TIMEOUT(loan, discarded_pages_do_not_come_back, 120)
{
	EXPECT_EQ(0, spawn_fork(discard_what_has_been_read));
}

static void read_again_and_again(void)
{
	for (size_t turn = 0; turn < 8; turn++)
		read_all(1, first_seed);
	EXPECT_EQ(SIZE, process_resident_in(heap, SIZE));
}

TEST_F_TIMEOUT(loan, child_that_goes_on_reading_is_left_its_pages, 120)
{
	EXPECT_EQ(0, spawn_fork(read_again_and_again));
}

TEST_HARNESS_MAIN
