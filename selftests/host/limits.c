// SPDX-License-Identifier: MIT
/* The host runs with little address space, with locked memory, and within the limit on mappings. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "selftests/harness/heap.h"

#define ADDRESS_SPACE (256 * MIB)
/* The kernel's default since Linux 5.16. */
#define LOCKABLE (8 * MIB)
/* The kernel allows 65,530, and each test makes thousands of holes. */
#define MAPPINGS_MAX 300

FIXTURE(limits){};
FIXTURE_MODES(limits);

static void limit_address_space(void)
{
	const struct rlimit limit = { ADDRESS_SPACE, ADDRESS_SPACE };

	ASSERT_EQ(0, setrlimit(RLIMIT_AS, &limit));
}

static void expect_most_of_the_address_space(void)
{
	struct chain *chain = NULL;
	size_t total = 0;
	void *large;

	while (heap_extend(&chain, 4 * KIB))
		total += 4 * KIB;
	EXPECT_EQ(ENOMEM, errno);
	/* A cold page keeps its address, and its compressed copy needs another. */
	EXPECT_LE(getenv("FALLOW_COLD") ? ADDRESS_SPACE / 8 * 5 : ADDRESS_SPACE * 3 / 4, total);
	heap_release(chain);

	large = malloc(ADDRESS_SPACE / 2);
	EXPECT_NE(NULL, large);
	EXPECT_NULL(malloc(ADDRESS_SPACE));
	free(large);
	heap_exercise();
}

TEST_F_WITH(limits, block_grows_in_a_small_address_space, .before_exec = limit_address_space)
{
	char *block;

	heap_start_pager();
	block = malloc(ADDRESS_SPACE / 8 * 5);
	ASSERT_NE(NULL, block);
	pattern_fill(block, MIB, 1);
	block = realloc(block, ADDRESS_SPACE / 32 * 21);
	ASSERT_NE(NULL, block);
	EXPECT_TRUE(pattern_holds(block, MIB, 1));
	free(block);
}

TEST_F_WITH(limits, heap_can_fill_a_small_address_space, .before_exec = limit_address_space)
{
	heap_release(heap_start_pager());
	expect_most_of_the_address_space();
}

TEST_F(limits, address_space_can_be_limited_after_the_pager_has_started)
{
	heap_release(heap_start_pager());
	limit_address_space();
	expect_most_of_the_address_space();
}

TEST_F_WITH(limits, small_address_space_is_left_for_the_host, .before_exec = limit_address_space)
{
	struct chain *ballast = heap_start_pager();
	void *own = mmap(NULL, ADDRESS_SPACE / 2, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, own);
	munmap(own, ADDRESS_SPACE / 2);
	heap_start_churning();
	heap_stop_churning();
	heap_release(ballast);
}

static void limit_locked_memory(void)
{
	const struct rlimit limit = { LOCKABLE, LOCKABLE };

	if (process_has_ubsan())
		SKIP("the sanitizer's runtime alone is too large to lock");
	if (setrlimit(RLIMIT_MEMLOCK, &limit) != 0)
		SKIP("RLIMIT_MEMLOCK is below 8 MiB");
}

TEST_F_WITH(limits, small_process_can_lock_all_its_memory, .before_exec = limit_locked_memory)
{
	struct chain *chain = heap_grow(64 * KIB, 256);

	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	EXPECT_GE(LOCKABLE, process_resident());
	heap_release(heap_grow(MIB, 256));

	/* An ordinary user now meets the limit. */
	for (size_t total = 0; total < 4 * LOCKABLE; total += KIB) {
		if (!heap_extend(&chain, KIB)) {
			EXPECT_EQ(ENOMEM, errno);
			break;
		}
	}
	heap_release(chain);
	ASSERT_EQ(0, munlockall());
	heap_exercise();
}

TEST_F_WITH(limits, locked_process_can_go_on_replacing_blocks_at_its_limit,
	    .before_exec = limit_locked_memory)
{
	struct chain *chain = NULL;

	ASSERT_EQ(0, mlockall(MCL_CURRENT | MCL_FUTURE));
	for (size_t total = 0; total < LOCKABLE && heap_extend(&chain, 512 * KIB);)
		total += chain->size;
	ASSERT_NE(NULL, chain);
	heap_release(chain);
	for (int i = 0; i < 20; i++)
		heap_release(heap_grow(512 * KIB, 512 * KIB));
}

TEST_F(limits, mlockall_on_a_grown_heap_faults_in_little_more_than_the_heap)
{
	struct chain *ballast = heap_start_pager();

	if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) {
		/* The heap alone is more than an ordinary user may lock. */
		EXPECT_EQ(ENOMEM, errno);
	}
	EXPECT_GE(HEAP_PAGER_GROWTH + 96 * MIB, process_resident());
	heap_exercise();
	malloc_trim(0);
	heap_exercise();
	heap_release(ballast);
}

static void expect_few_mappings_with_holes(size_t count, size_t size)
{
	char **blocks = calloc(count, sizeof(*blocks));

	ASSERT_NE(NULL, blocks);
	for (size_t i = 0; i < count; i++) {
		blocks[i] = malloc(size);
		ASSERT_NE(NULL, blocks[i]);
		if (i % 64 == 0)
			blocks[i][0] = 1;
	}
	EXPECT_GE(MAPPINGS_MAX, process_mappings());
	for (size_t i = 0; i < count; i += 2)
		free(blocks[i]);
	malloc_trim(0);
	EXPECT_GE(MAPPINGS_MAX, process_mappings());
	for (size_t i = 1; i < count; i += 2)
		free(blocks[i]);
	free(blocks);
}

TEST_F(limits, fragmented_heap_has_few_mappings)
{
	struct chain *ballast = heap_start_pager();

	expect_few_mappings_with_holes(4000, 32 * KIB);
	expect_few_mappings_with_holes(1000, 300 * KIB);
	expect_few_mappings_with_holes(1000, 5 * MIB);
	heap_release(ballast);
}

TEST_F(limits, moving_many_large_blocks_leaves_few_mappings)
{
	struct chain *ballast = heap_start_pager();
	char *blocks[16] = { NULL };

	for (size_t round = 0; round < 2000; round++) {
		char **block = &blocks[round % ARRAY_SIZE(blocks)];

		free(*block);
		*block = malloc(4 * MIB);
		ASSERT_NE(NULL, *block);
		**block = (char)round;
		*block = realloc(*block, (5 + round % 7) * MIB);
		ASSERT_NE(NULL, *block);
		ASSERT_EQ((char)round, **block);
	}
	EXPECT_GE(MAPPINGS_MAX, process_mappings());
	heap_release(ballast);
}

TEST_HARNESS_MAIN
