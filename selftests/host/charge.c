// SPDX-License-Identifier: MIT
/* Freed blocks that glibc would unmap stop counting as committed memory at once, but for a few. */
#include <fcntl.h>
#include <malloc.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/kernel/geometry.h"
#include "selftests/harness/heap.h"

/* What is kept for reuse and what is mapped ahead of growth, with the units that they lie in. */
#define KEPT_MAX (192 * MIB + 8 * geometry_unit())
#define TOTAL (4 * GIB)

/* The clock is kept out of it. */
#define TEST_CHARGE(name) TEST_F_WITH(charge, name, .env = { "FALLOW_RETURN_AFTER=1000s" })

FIXTURE(charge){};
FIXTURE_MODES(charge);

static char *blocks[TOTAL / MIB];

static size_t charged(void)
{
	return process_thread_status(getpid(), "VmData:", 10) * KIB;
}

static size_t allocate_blocks(size_t total, size_t size)
{
	for (size_t i = 0; i < total / size; i++) {
		blocks[i] = malloc(size);
		ASSERT_NE(NULL, blocks[i]);
	}
	return total / size;
}

static void free_blocks(size_t first, size_t count, size_t step)
{
	for (size_t i = first; i < count; i += step)
		free(blocks[i]);
}

static void expect_charge_to_end(size_t total, size_t size)
{
	const size_t before = charged();

	free_blocks(0, allocate_blocks(total, size), 1);
	EXPECT_GE(before + KEPT_MAX, charged());
	fallow_malloc_check();
}

TEST_CHARGE(ends_for_long_blocks)
{
	heap_start_pager();
	expect_charge_to_end(TOTAL, 512 * MIB);
	expect_charge_to_end(TOTAL, 32 * MIB);
	expect_charge_to_end(TOTAL, 100 * MIB);
	heap_exercise();
}

TEST_CHARGE(ends_for_short_blocks)
{
	expect_charge_to_end(TOTAL, MIB);
	heap_exercise();
}

TEST_CHARGE(ends_between_blocks_that_stay)
{
	const size_t count = allocate_blocks(TOTAL, 128 * MIB);
	const size_t before = charged();

	free_blocks(0, count, 2);
	EXPECT_GE(before - TOTAL / 2 + KEPT_MAX + count * geometry_unit(), charged());
}

TEST_CHARGE(ends_for_the_tables_too)
{
	const size_t before = charged();
	const size_t size = 512 * MIB;
	const size_t count = allocate_blocks(16 * TOTAL, size);

	free_blocks(0, count, 1);
	EXPECT_GE(before + KEPT_MAX, charged());
	/* They come back for whatever is put there next. */
	free_blocks(0, allocate_blocks(TOTAL, 3 * MIB), 2);
	heap_exercise();
	fallow_malloc_check();
}

/* glibc keeps these in its heap, and trims that. */
TEST_CHARGE(is_bounded_below_a_risen_threshold)
{
	size_t before;

	for (int i = 0; i < 300; i++)
		free(malloc(24 * MIB));
	before = charged();
	free_blocks(0, allocate_blocks(TOTAL, 16 * MIB), 1);
	EXPECT_GE(before + GIB + KEPT_MAX, charged());
}

static void expect_room_under_a_late_limit(int resource, const char *label)
{
	const size_t size = 64 * MIB + 8 * geometry_unit();
	struct rlimit limit;

	/* This earns the blocks a place to be kept in. */
	for (int i = 0; i < 4; i++)
		free(malloc(size));
	blocks[0] = malloc(size);
	ASSERT_NE(NULL, blocks[0]);
	limit.rlim_cur = limit.rlim_max = process_thread_status(getpid(), label, 10) * KIB;
	ASSERT_EQ(0, setrlimit(resource, &limit));
	free(blocks[0]);
	EXPECT_NE(MAP_FAILED, mmap(NULL, size - 2 * geometry_unit(), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

TEST_CHARGE(what_was_kept_goes_when_a_limit_is_set)
{
	const size_t before = charged();
	const struct rlimit limit = { 4 * GIB, 4 * GIB };

	for (int i = 0; i < 4; i++)
		free(malloc(64 * MIB));
	ASSERT_LE(before + 64 * MIB, charged());
	ASSERT_EQ(0, setrlimit(RLIMIT_DATA, &limit));
	EXPECT_GE(before + 8 * geometry_unit(), charged());
}

TEST_CHARGE(small_heap_is_charged_little_more_than_it_holds)
{
	const size_t before = charged();

	EXPECT_GE(512 * KIB + 8 * geometry_page(), heap_stats().reserved_bytes);
	for (size_t held = 256 * KIB; held <= 5 * MIB; held += 256 * KIB) {
		heap_grow(256 * KIB, KIB);
		EXPECT_GE(before + held + held / 16 + 512 * KIB, charged());
	}
	fallow_malloc_check();
}

TEST_CHARGE(nothing_is_kept_under_a_late_limit_on_addresses)
{
	expect_room_under_a_late_limit(RLIMIT_AS, "VmSize:");
}

TEST_CHARGE(nothing_is_kept_under_a_late_limit_on_data)
{
	expect_room_under_a_late_limit(RLIMIT_DATA, "VmData:");
}

/* The setting is the whole machine's, so this process alone is shown another. */
static void feign_strict_overcommit(void)
{
	const int file = open("mode", O_CREAT | O_WRONLY, 0600);

	ASSERT_EQ(2, write(file, "2\n", 2));
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("mode", "/proc/sys/vm/overcommit_memory", NULL, MS_BIND, NULL))
		SKIP("this user may not mount a file system");
}

TEST_WITH(nothing_is_kept_under_strict_overcommit, .user = USER_ROOT,
	  .before_exec = feign_strict_overcommit)
{
	const size_t size = 12 * geometry_unit();
	size_t before;

	blocks[0] = malloc(size);
	before = charged();
	free(blocks[0]);
	EXPECT_GE(before - size / 2, charged());
}

TEST_CHARGE(long_block_is_kept_only_once_it_has_been_wanted_again)
{
	const size_t size = 40 * MIB;
	size_t before;

	if (geometry_unit() > size / 8 || getenv("FALLOW_COLD"))
		SKIP("the block must be many units, and none of them lent");
	blocks[0] = malloc(size);
	before = charged();
	free(blocks[0]);
	EXPECT_GE(before - size / 2, charged());

	blocks[0] = malloc(size);
	before = charged();
	free(blocks[0]);
	EXPECT_LE(before, charged());
}

TEST_HARNESS_MAIN
