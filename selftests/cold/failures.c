// SPDX-License-Identifier: MIT
/* A call that fails loses nothing, and data that is lost stops the process. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/shortage.h"
#include "selftests/harness/spawn.h"
#include "uffd/retry.h"

FIXTURE(call){};

FIXTURE_VARIANT(call)
{
	enum inject_call call;
	int error;
	bool is_vital; /* if it always fails, nothing can come back */
};

#define FAILURE(name, call_name, ...)                                             \
	FIXTURE_VARIANT_ADD_WITH(call, name, CHILL_OPTIONS(ON_DEMAND, IN_A_FILE)) \
	{                                                                         \
		INJECT_##call_name, __VA_ARGS__                                   \
	}

FAILURE(mmap, MMAP, ENOMEM, false);
FAILURE(munmap, MUNMAP, ENOMEM, false);
FAILURE(mremap, MREMAP, ENOMEM, false);
FAILURE(madvise, MADVISE, EAGAIN, false);
FAILURE(pagemap, PAGEMAP_READ, EIO, false);
FAILURE(read, READ, EIO, true);
FAILURE(write, WRITE, ENOSPC, false);
FAILURE(register, UFFD_REGISTER, ENOMEM, true);
FAILURE(unregister, UFFD_UNREGISTER, ENOMEM, false);
FAILURE(move, UFFD_MOVE, ENOMEM, false);
FAILURE(move_for_now, UFFD_MOVE, EAGAIN, false);
FAILURE(copy, UFFD_COPY, ENOMEM, true);
FAILURE(copy_for_now, UFFD_COPY, EAGAIN, true);
FAILURE(zero, UFFD_ZERO, ENOMEM, true);
FAILURE(wake, UFFD_WAKE, ENOMEM, true);
FAILURE(message, UFFD_READ, ENOMEM, true);

static struct chain *chain;

static void verify_chain(void)
{
	heap_verify(chain);
}

/* Takes the cold service down each of its paths. */
static void come_and_go(char *block)
{
	const size_t half = CHILL_SIZE / 2;

	pattern_fill(block, CHILL_SIZE, 1);
	chill_trim();
	while (madvise(block + half + 64 * KIB, 64 * KIB, MADV_DONTNEED))
		continue;
	ASSERT_TRUE(pattern_is_zero(block + half + 64 * KIB, 64 * KIB));
	ASSERT_TRUE(pattern_holds(block, half, 1));
	chill_trim();
	ASSERT_EQ(0, spawn_fork(verify_chain));
	chill_trim();
	verify_chain();
}

TEST_F_TIMEOUT(call, failure_loses_nothing, 120)
{
	const unsigned int longest_period = harness_in_guest() ? 2 : 3;
	char *block;

	chill_start();
	chain = heap_grow(CHILL_SIZE, 0);
	block = chill_warm_block(1);
	for (unsigned int period = variant->is_vital ? 2 : 1; period <= longest_period; period++) {
		/* Or else a fork could not be allowed. */
		if (period == 1 && variant->call == INJECT_MADVISE)
			continue;
		fallow_inject(variant->call, period, variant->error);
		come_and_go(block);
	}
	fallow_inject(variant->call, 0, 0);
	EXPECT_LT(0, fallow_injected(variant->call));
	/* And it has not given up. */
	pattern_fill(block, CHILL_SIZE, 2);
	chill_trim();
	EXPECT_GT(CHILL_SIZE, process_resident_in(block, CHILL_SIZE));
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 2));
}

/* So the kernel answers until a thread that has discarded pages gets a core again. */
TEST_WITH(trim_waits_out_moves_that_are_put_off, CHILL_OPTIONS(ON_DEMAND))
{
	char *block;

	chill_start();
	block = chill_warm_block(1);
	/* A unit with a hole takes many moves. The pager would fill one that it had yet to reach. */
	heap_settle_pager();
	for (size_t at = 0; at < CHILL_SIZE; at += geometry_unit())
		ASSERT_EQ(0, madvise(block + at, geometry_page(), MADV_DONTNEED));
	fallow_inject(INJECT_UFFD_MOVE, 2, EAGAIN);
	chill_trim();
	/* If khugepaged has collapsed a unit meanwhile, the page of zeros is in its hole. */
	for (size_t at = 0; at < CHILL_SIZE; at += geometry_unit())
		EXPECT_EQ(0, process_resident_in(block + at + geometry_page(),
						 geometry_unit() - geometry_page()));
}

FIXTURE(disk){};

FIXTURE_VARIANT(disk)
{
	bool has_file;
};

CHILL_ADD(disk, file, true, ON_DEMAND, IN_A_FILE);

static void expect_kept_in_memory(void)
{
	const char *const block = chill_block(1);

	heap_settle_pager();
	EXPECT_LT(CHILL_SIZE / 16, heap_stats().cold_stored_bytes);
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

TEST_F_WITH(disk, full_one_keeps_pages_in_memory,
	    .message = "fallow: FALLOW_COLD_DIR: cannot write there: No space left*")
{
	chill_start();
	fallow_inject(INJECT_WRITE, 1, ENOSPC);
	expect_kept_in_memory();
}

/* The write is cut short, and the next one raises SIGXFSZ. */
TEST_F_WITH(disk, limit_on_file_size_keeps_pages_in_memory,
	    .message = "fallow: FALLOW_COLD_DIR: cannot write there: File too large*")
{
	ASSERT_EQ(0, setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 320 * KIB, 320 * KIB }));
	chill_start();
	expect_kept_in_memory();
}

TEST_F_WITH(disk, missing_directory_keeps_pages_in_memory, .env = { "FALLOW_COLD_DIR=/no/where" },
	    .message = "fallow: FALLOW_COLD_DIR: *in /no/where: No such file*stay in memory")
{
	chill_start();
	expect_kept_in_memory();
}

TEST_F(disk, plain_calls_stand_in_for_io_uring)
{
	fallow_inject(INJECT_RING_OPEN, 1, EPERM);
	chill_restart();
	EXPECT_TRUE(pattern_holds(chill_block(1), CHILL_SIZE, 1));
	EXPECT_EQ(1, fallow_injected(INJECT_RING_OPEN));
}

static const char *spill_block(void)
{
	chill_start();
	return chill_block(1);
}

TEST_F_ABORT(disk, unreadable_data_is_fatal, "cannot read cold pages back*Input/output error")
{
	const char *const block = spill_block();

	fallow_inject(INJECT_READ, 1, EIO);
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

TEST_F_ABORT(disk, missing_data_is_fatal, "cannot read cold pages back")
{
	const char *const block = spill_block();

	ASSERT_EQ(0, truncate(chill_spill_path(), 0));
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

/* The writer holds the pipe's lock while it waits for the page, so the cause cannot be told. */
TEST_F_SIGNAL(disk, loss_is_fatal_even_inside_a_write_to_standard_error, SIGKILL)
{
	const char *const block = spill_block();
	int ends[2];

	if (prctl(PR_GET_SECCOMP))
		SKIP("under a filter no timer is set");
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(STDERR_FILENO, dup2(ends[1], STDERR_FILENO));
	ASSERT_EQ(0, truncate(chill_spill_path(), 0));
	EXPECT_EQ(-1, write(STDERR_FILENO, block + MIB, 1));
}

TEST_F_ABORT(disk, flipped_bits_are_fatal, "checksum is wrong")
{
	const char *const block = spill_block();
	const int file = open(chill_spill_path(), O_RDWR);
	char byte;

	/* Not all of the file is in use. */
	for (off_t at = 1000; pread(file, &byte, 1, at) == 1; at += 100 * KIB) {
		byte ^= 1;
		ASSERT_EQ(1, pwrite(file, &byte, 1, at));
	}
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

TEST_F_WITH(disk, pages_that_can_never_be_put_back_are_fatal, .timeout = 90, .signal = SIGABRT,
	    .message = "fallow: cannot bring cold pages back: Operation not permitted")
{
	const char *const block = spill_block();

	fallow_inject(INJECT_UFFD_COPY, 1, EPERM);
	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
}

TEST_F_TIMEOUT(disk, shortage_of_memory_is_waited_out, 90)
{
	const char *const block = spill_block();
	const pthread_t ender = shortage_begin(INJECT_UFFD_COPY, RETRY_LONG + 100);

	EXPECT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
	ASSERT_EQ(0, pthread_join(ender, NULL));
}

TEST_HARNESS_MAIN
