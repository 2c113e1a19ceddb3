// SPDX-License-Identifier: MIT
/* The host's advice on what children get holds, whenever it is given. */
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/kernel/sys.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/spawn.h"

static char *block;
static struct span part;

FIXTURE(advice){};

FIXTURE_VARIANT(advice)
{
	size_t first;
	size_t pages; /* 0 for all the rest */
};

#define PART(name, ...)                                                  \
	FIXTURE_VARIANT_ADD_WITH(advice, name, CHILL_OPTIONS(ON_DEMAND)) \
	{                                                                \
		__VA_ARGS__                                              \
	}

PART(first_page, 0, 1);
PART(two_pages, 1, 2);
PART(across_chunks, 13, 40);
PART(across_units, 500, 0);
PART(everything, 0, 0);

FIXTURE_SETUP(advice)
{
	chill_start();
	block = chill_warm_block(1);
	part = span_between(block + variant->first * process_page_size(), block + CHILL_SIZE);
	if (variant->pages)
		part.size = variant->pages * process_page_size();
}

FIXTURE_TEARDOWN(advice)
{
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

static bool is_mapped(char *page)
{
	unsigned char is_resident;

	return !mincore(page, 1, &is_resident);
}

static void expect_all_but_part(void)
{
	for (char *page = block; page < block + CHILL_SIZE; page += process_page_size())
		ASSERT_EQ(!span_contains(part, page), is_mapped(page));
}

static void expect_everything(void)
{
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

static int fork_raw(void (*body)(void))
{
	const pid_t child = (pid_t)sys_call(SYS_clone, SIGCHLD, 0, 0, 0, 0);

	if (!child) {
		body();
		_exit(0);
	}
	return spawn_wait(child);
}

/* The second fork comes after probes of whatever the first has brought back. */
static void expect_part_withheld(void)
{
	for (int round = 0; round < 2; round++) {
		chill_trim();
		EXPECT_EQ(0, spawn_fork(expect_all_but_part));
	}
}

/* No wrapper sees this call. */
TEST_F(advice, dontfork_given_beforehand_holds)
{
	/* A unit may be larger than the block, and have other pages away. */
	ASSERT_EQ(0, spawn_fork(expect_everything));
	ASSERT_EQ(0, sys_call(SYS_madvise, part.start, part.size, MADV_DONTFORK));
	expect_part_withheld();
}

TEST_F(advice, dontfork_given_to_cold_pages_holds)
{
	chill(block);
	ASSERT_EQ(0, madvise(part.start, part.size, MADV_DONTFORK));
	expect_part_withheld();
}

TEST_F(advice, dontfork_given_through_syscall_holds)
{
	chill(block);
	ASSERT_EQ(0, syscall(SYS_madvise, part.start, part.size, MADV_DONTFORK));
	expect_part_withheld();
}

TEST_F(advice, dontfork_on_locked_pages_among_cold_ones_holds)
{
	ASSERT_EQ(0, mlock(part.start, part.size));
	chill_trim();
	ASSERT_EQ(0, madvise(part.start, part.size, MADV_DONTFORK));
	expect_part_withheld();
}

TEST_F(advice, pages_go_cold_again_after_dofork)
{
	ASSERT_EQ(0, madvise(part.start, part.size, MADV_DONTFORK));
	chill_trim();
	ASSERT_EQ(0, madvise(part.start, part.size, MADV_DOFORK));
	chill_all_but(0, part.start, part.size);
	EXPECT_EQ(0, spawn_fork(expect_everything));
}

static void read_part(void)
{
	(void)*(volatile char *)part.start;
}

TEST_F(advice, dofork_shows_a_raw_child_no_zeros)
{
	chill(block);
	ASSERT_EQ(0, madvise(part.start, part.size, MADV_DONTFORK));
	ASSERT_EQ(0, madvise(part.start, part.size, MADV_DOFORK));
	EXPECT_EQ(-SIGSEGV, fork_raw(read_part));
	EXPECT_EQ(0, spawn_fork(expect_everything));
}

static void expect_part_wiped(void)
{
	EXPECT_TRUE(pattern_is_zero(part.start, part.size));
}

TEST_F(advice, wipeonfork_holds_on_cold_pages_and_through_probes)
{
	chill(block);
	ASSERT_EQ(0, madvise(part.start, part.size, MADV_WIPEONFORK));
	EXPECT_EQ(0, spawn_fork(expect_part_wiped));
	chill_trim();
	EXPECT_EQ(0, spawn_fork(expect_part_wiped));
}

TEST_F_TIMEOUT(advice, advice_that_races_with_probes_holds, 120)
{
	const pthread_t trimmer = chill_start_trimming();
	uint64_t random = 0;

	for (int round = 0; round < (harness_in_guest() ? 3 : 15); round++) {
		usleep((useconds_t)(pattern_random(&random) % 30000));
		ASSERT_EQ(0, madvise(part.start, part.size, MADV_DONTFORK));
		ASSERT_EQ(0, spawn_fork(expect_all_but_part));
		usleep((useconds_t)(pattern_random(&random) % 30000));
		ASSERT_EQ(0, madvise(part.start, part.size, MADV_DOFORK));
		ASSERT_EQ(0, spawn_fork(expect_everything));
	}
	chill_stop_trimming(trimmer);
}

TEST_WITH(bad_advice_fails_as_ever_and_changes_nothing, CHILL_OPTIONS(ON_DEMAND))
{
	chill_start();
	block = chill_block(1);
	EXPECT_EQ(-1, madvise(block + 1, CHILL_SIZE, MADV_DONTFORK));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, madvise(block, SIZE_MAX, MADV_DOFORK));
	EXPECT_EQ(EINVAL, errno);
	EXPECT_EQ(-1, madvise(NULL, 1, MADV_DOFORK));
	EXPECT_EQ(ENOMEM, errno);
	EXPECT_EQ(0, madvise(block, 0, MADV_DONTFORK));
	EXPECT_EQ(0, spawn_fork(expect_everything));
}

TEST_WITH(advice_may_run_far_past_the_heap, CHILL_OPTIONS(ON_DEMAND))
{
	chill_start();
	block = chill_block(1);
	EXPECT_EQ(-1, madvise(block, (size_t)1 << 62, MADV_DOFORK));
	EXPECT_EQ(-1, madvise(block, (size_t)1 << 62, MADV_DONTDUMP));
	expect_everything();
}

TEST_HARNESS_MAIN
