// SPDX-License-Identifier: MIT
/* The host hands untouched blocks to the kernel, and advises, protects and locks its blocks. */
#include <errno.h>
#include <linux/futex.h>
#include <malloc.h>
#include <setjmp.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define LARGE (32 * MIB)

/* The block is large, aligned to a page, and untouched. */
FIXTURE(memory)
{
	struct chain *ballast;
	char *block;
	size_t page;
};

FIXTURE_MODES(memory);

FIXTURE_SETUP(memory)
{
	self->ballast = heap_start_pager();
	self->page = process_page_size();
	self->block = valloc(LARGE);
	ASSERT_NE(NULL, self->block);
}

FIXTURE_TEARDOWN(memory)
{
	free(self->block);
	heap_exercise();
	heap_release(self->ballast);
}

static int file_with_pattern(size_t size, uint64_t seed)
{
	int fd = memfd_create("pattern", 0);
	void *view;

	ASSERT_EQ(0, ftruncate(fd, (off_t)size));
	view = mmap(NULL, size, PROT_WRITE, MAP_SHARED, fd, 0);
	ASSERT_NE(MAP_FAILED, view);
	pattern_fill(view, size, seed);
	munmap(view, size);
	return fd;
}

TEST_F(memory, read_into_untouched_large_block_is_complete)
{
	EXPECT_EQ(LARGE, pread(file_with_pattern(LARGE, 1), self->block, LARGE, 0));
	EXPECT_TRUE(pattern_holds(self->block, LARGE, 1));
}

TEST_F(memory, read_into_the_growing_edge_of_the_heap_is_complete)
{
	const size_t size = 60 * KIB;
	int fd = file_with_pattern(size, 2);

	for (size_t total = 0; total < LARGE; total += size) {
		char *block = malloc(size);

		ASSERT_EQ(size, pread(fd, block, size, 0));
		ASSERT_TRUE(pattern_holds(block, size, 2));
	}
}

TEST_F(memory, write_from_untouched_block_is_complete)
{
	char *zeros = calloc(1, LARGE);
	int fd = memfd_create("zeros", 0);

	EXPECT_EQ(LARGE, write(fd, zeros, LARGE));
	EXPECT_EQ(LARGE, pread(fd, self->block, LARGE, 0));
	EXPECT_TRUE(pattern_is_zero(self->block, LARGE));
}

TEST_F(memory, futex_on_untouched_page_sees_zero)
{
	char *zeros = calloc(1, LARGE);

	for (size_t at = 0; at < LARGE; at += 3 * MIB) {
		EXPECT_EQ(-1, syscall(SYS_futex, zeros + at, FUTEX_WAIT, 1, NULL));
		EXPECT_EQ(EAGAIN, errno);
	}
}

TEST_F(memory, host_can_populate_an_untouched_block)
{
	/* Under `make test-cold`, only a locked page stays long enough to be counted. */
	if (getenv("FALLOW_COLD"))
		ASSERT_EQ(0, mlock2(self->block, LARGE, MLOCK_ONFAULT));
	EXPECT_EQ(0, madvise(self->block, LARGE, MADV_POPULATE_WRITE));
	EXPECT_EQ(LARGE, process_resident_in(self->block, LARGE));
}

TEST_F(memory, discarded_pages_read_as_zeros_and_spare_their_neighbours)
{
	char *hole = self->block + 5 * MIB + self->page;

	/* Half is written, so that the pager is still at work on the rest. */
	pattern_fill(self->block, LARGE / 2, 3);
	ASSERT_EQ(0, madvise(hole, LARGE / 2, MADV_DONTNEED));
	EXPECT_TRUE(pattern_holds(self->block, (size_t)(hole - self->block), 3));
	EXPECT_TRUE(pattern_is_zero(hole, LARGE / 2));
	pattern_fill(self->block, LARGE, 4);
	EXPECT_TRUE(pattern_holds(self->block, LARGE, 4));
}

TEST_F(memory, discarding_a_small_block_spares_the_others)
{
	char *blocks[64];

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		blocks[i] = valloc(self->page);
		pattern_fill(blocks[i], self->page, i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i += 2)
		ASSERT_EQ(0, madvise(blocks[i], self->page, MADV_DONTNEED));
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		EXPECT_TRUE(i % 2 ? pattern_holds(blocks[i], self->page, i) :
				    pattern_is_zero(blocks[i], self->page));
		free(blocks[i]);
	}
}

static sigjmp_buf after_fault;

static void leave_fault(int number)
{
	siglongjmp(after_fault, number);
}

static bool write_faults(volatile char *address)
{
	volatile bool faulted = true;

	signal(SIGSEGV, leave_fault);
	if (!sigsetjmp(after_fault, 1)) {
		*address = 1;
		faulted = false;
	}
	signal(SIGSEGV, SIG_DFL);
	return faulted;
}

TEST_F(memory, guard_page_ahead_of_the_writer_holds)
{
	const size_t head = LARGE / 2 + self->page;
	char *guard = self->block + head;
	char *tail = guard + self->page;

	ASSERT_EQ(0, mprotect(guard, self->page, PROT_NONE));
	pattern_fill(self->block, head, 5);
	EXPECT_TRUE(write_faults(guard));
	pattern_fill(tail, LARGE - head - self->page, 6);
	ASSERT_EQ(0, mprotect(guard, self->page, PROT_READ | PROT_WRITE));
	EXPECT_FALSE(write_faults(guard));
	EXPECT_TRUE(pattern_holds(self->block, head, 5));
	EXPECT_TRUE(pattern_holds(tail, LARGE - head - self->page, 6));
}

TEST_F(memory, untouched_block_can_be_read_while_read_only)
{
	char *zeros = calloc(1, LARGE + self->page);
	char *start = address_up(zeros, self->page);

	ASSERT_EQ(0, mprotect(start, LARGE, PROT_READ));
	EXPECT_TRUE(pattern_is_zero(start, LARGE));
	EXPECT_TRUE(write_faults(start + LARGE / 2));
	ASSERT_EQ(0, mprotect(start, LARGE, PROT_READ | PROT_WRITE));
	free(zeros);
}

/* glibc unmaps a block of this size, so hosts get away with leaving a stack's guard in place. */
TEST_F(memory, guard_page_of_a_freed_large_block_does_not_outlive_it)
{
	ASSERT_EQ(0, mprotect(self->block + self->page, self->page, PROT_NONE));
	free(self->block);
	self->block = valloc(LARGE);
	ASSERT_NE(NULL, self->block);
	EXPECT_FALSE(write_faults(self->block + self->page));
}

TEST_F(memory, block_split_into_several_mappings_survives_realloc)
{
	pattern_fill(self->block, LARGE, 7);
	ASSERT_EQ(0, madvise(self->block + 3 * MIB, MIB, MADV_DONTDUMP));
	ASSERT_EQ(0, madvise(self->block + 9 * MIB, self->page, MADV_RANDOM));
	ASSERT_EQ(0, mlock(self->block + 20 * MIB, self->page));
	for (size_t size = 2 * LARGE; size <= 8 * LARGE; size *= 2) {
		/* Stands in the way of growth in place. */
		ASSERT_NE(NULL, malloc(LARGE));
		self->block = realloc(self->block, size);
		ASSERT_NE(NULL, self->block);
		ASSERT_TRUE(pattern_holds(self->block, LARGE, 7));
		self->block[size - 1] = 1;
	}
}

TEST_F(memory, locking_untouched_pages_makes_them_resident)
{
	char *start = self->block + LARGE / 2;

	ASSERT_EQ(0, mlock(start, 64 * KIB));
	EXPECT_EQ(64 * KIB, process_resident_in(start, 64 * KIB));
	pattern_fill(self->block, LARGE, 8);
	EXPECT_TRUE(pattern_holds(self->block, LARGE, 8));
	EXPECT_EQ(0, munlock(start, 64 * KIB));
}

/* MADV_DONTNEED fails on locked pages, and they keep their contents. */
TEST_F(memory, calloc_clears_a_block_that_was_freed_while_locked)
{
	pattern_fill(self->block, LARGE, 9);
	ASSERT_EQ(0, mlock(self->block + LARGE / 2, 64 * KIB));
	free(self->block);
	malloc_trim(0);
	self->block = calloc(1, LARGE);
	ASSERT_NE(NULL, self->block);
	EXPECT_TRUE(pattern_is_zero(self->block, LARGE));
}

TEST_HARNESS_MAIN
