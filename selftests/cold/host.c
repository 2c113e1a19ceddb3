// SPDX-License-Identifier: MIT
/* What the host does to its own blocks keeps its meaning, and some pages are left alone. */
#include <fcntl.h>
#include <linux/io_uring.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "selftests/cold/support/chill.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

/* It starts and ends inside a chunk, and crosses from one unit into the next. */
#define PART_OFFSET (CHILL_SIZE / 4 - 48 * KIB)
#define PART_SIZE (160 * KIB)

FIXTURE(host)
{
	char *block;
	char *part;
	char *mirror; /* what the block must hold in the end */
};

FIXTURE_VARIANT(host)
{
	bool is_huge;
};

CHILL_ADD(host, small_pages, false, ON_DEMAND, "FALLOW_HUGE_PAGES=off");
CHILL_ADD(host, huge_pages, true, ON_DEMAND);

FIXTURE_SETUP(host)
{
	chill_start();
	self->block = chill_warm_block(1);
	heap_settle_pager();
	if (variant->is_huge)
		chill_collapse(self->block);
	self->part = self->block + PART_OFFSET;
	self->mirror = mmap(NULL, CHILL_SIZE, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pattern_fill(self->mirror, CHILL_SIZE, 1);
}

FIXTURE_TEARDOWN(host)
{
	EXPECT_EQ(0, memcmp(self->block, self->mirror, CHILL_SIZE));
	chill_trim();
	EXPECT_EQ(0, memcmp(self->block, self->mirror, CHILL_SIZE));
	free(self->block);
	heap_exercise();
}

/* A huge page may stay whole. */
static void expect_only_part_stays(const FIXTURE_DATA(host) * self)
{
	chill_trim();
	if (process_page_size() == 4 * KIB)
		chill_all_but(0, self->block + CHILL_SIZE / 2, CHILL_SIZE / 2);
	EXPECT_EQ(PART_SIZE, process_resident_in(self->part, PART_SIZE));
}

TEST_F(host, locked_pages_stay)
{
	ASSERT_EQ(0, mlock(self->part, PART_SIZE));
	expect_only_part_stays(self);
	ASSERT_EQ(0, munlock(self->part, PART_SIZE));
	chill(self->block);
}

TEST_F(host, everything_stays_after_mlockall)
{
	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));
	chill_trim();
	EXPECT_EQ(CHILL_SIZE, process_resident_in(self->block, CHILL_SIZE));
}

TEST_F(host, locking_cold_pages_brings_them_back)
{
	chill(self->block);
	ASSERT_EQ(0, mlock(self->part, PART_SIZE));
	expect_only_part_stays(self);
	ASSERT_EQ(0, munlock(self->part, PART_SIZE));
}

TEST_F(host, protected_pages_stay)
{
	ASSERT_EQ(0, mprotect(self->part, PART_SIZE, PROT_READ));
	expect_only_part_stays(self);
	ASSERT_EQ(0, mprotect(self->part, PART_SIZE, READ_WRITE));
}

TEST_F(host, protecting_cold_pages_holds)
{
	const int zeros = open("/dev/zero", O_RDONLY);

	chill(self->block);
	ASSERT_EQ(0, mprotect(self->part, PART_SIZE, PROT_NONE));
	EXPECT_EQ(-1, write(memfd_create("sink", 0), self->part, 1));
	ASSERT_EQ(0, mprotect(self->part, PART_SIZE, PROT_READ));
	EXPECT_EQ(-1, read(zeros, self->part, 1));
	EXPECT_EQ(0, memcmp(self->block, self->mirror, CHILL_SIZE));
	EXPECT_EQ(-1, read(zeros, self->part, 1));
	ASSERT_EQ(0, mprotect(self->part, PART_SIZE, READ_WRITE));
}

/* The kernel writes through its pin, so a page that had been swapped for a copy would miss that. */
TEST_F(host, pinned_pages_stay)
{
	struct io_uring_params parameters = { 0 };
	const struct iovec buffer = { self->part, PART_SIZE };
	const int ring = (int)syscall(SYS_io_uring_setup, 1, &parameters);

	if (ring < 0)
		SKIP("io_uring is refused: %m");
	ASSERT_EQ(0, syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1));
	expect_only_part_stays(self);
	ASSERT_EQ(0, syscall(SYS_io_uring_register, ring, IORING_UNREGISTER_BUFFERS, NULL, 0));
	chill(self->block);
}

TEST_F(host, pages_in_a_pipe_keep_their_bytes)
{
	static char copy[16 * KIB];
	const struct iovec pages = { self->part, sizeof(copy) };
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(sizeof(copy), vmsplice(ends[1], &pages, 1, 0));
	chill_trim();
	ASSERT_EQ(sizeof(copy), read(ends[0], copy, sizeof(copy)));
	EXPECT_EQ(0, memcmp(copy, self->mirror + PART_OFFSET, sizeof(copy)));
}

TEST_F(host, incompressible_pages_stay)
{
	uint64_t random = 0;

	for (size_t i = 0; i < CHILL_SIZE / 2 / sizeof(random); i++)
		((uint64_t *)self->mirror)[i] = pattern_random(&random);
	memcpy(self->block, self->mirror, CHILL_SIZE);
	chill_all_but(0, self->block + CHILL_SIZE / 2, CHILL_SIZE / 2);
	EXPECT_EQ(CHILL_SIZE / 2, process_resident_in(self->block, CHILL_SIZE / 2));
}

TEST_F(host, discarded_cold_pages_are_zero)
{
	chill(self->block);
	ASSERT_EQ(0, madvise(self->part, PART_SIZE, MADV_DONTNEED));
	memset(self->mirror + PART_OFFSET, 0, PART_SIZE);
}

TEST_F(host, lazily_freed_pages_keep_a_later_write)
{
	chill(self->block);
	ASSERT_EQ(0, madvise(self->part, PART_SIZE, MADV_FREE));
	memset(self->part, 7, PART_SIZE);
	memset(self->mirror + PART_OFFSET, 7, PART_SIZE);
	chill_trim();
}

TEST_F(host, mapping_over_cold_pages_hides_them)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

	chill(self->block);
	ASSERT_EQ(self->part, mmap(self->part, PART_SIZE, READ_WRITE, flags, -1, 0));
	memset(self->mirror + PART_OFFSET, 0, PART_SIZE);
}

TEST_F_TIMEOUT(host, discard_that_races_with_eviction_still_zeroes, 120)
{
	const pthread_t trimmer = chill_start_trimming();
	const size_t page = process_page_size();
	uint64_t random = 0;

	for (int round = 0; round < (harness_in_guest() ? 200 : 2000); round++) {
		const size_t size = (pattern_random(&random) % 64 + 1) * page;
		const size_t at = pattern_random(&random) % ((CHILL_SIZE - size) / page) * page;

		ASSERT_EQ(0, madvise(self->block + at, size, MADV_DONTNEED));
		usleep((useconds_t)(pattern_random(&random) % 300));
		ASSERT_TRUE(pattern_is_zero(self->block + at, size));
		memcpy(self->block + at, self->mirror + at, size);
	}
	chill_stop_trimming(trimmer);
}

TEST_HARNESS_MAIN
