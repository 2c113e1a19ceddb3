/* SPDX-License-Identifier: MIT */
/* What a host or the pager has done to a block does not get in the way of its next user. */
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define BLOCK (64 * MIB)

FIXTURE(leftovers){};
FIXTURE_MODES(leftovers);

static struct chain *successors;

static void verify_successors(void)
{
	heap_verify(successors);
}

static void expect_advice_to_end_with_its_block(int advice)
{
	char *block = valloc(BLOCK);

	ASSERT_NE(NULL, block);
	ASSERT_EQ(0, madvise(block, BLOCK, advice));
	free(block);
	successors = heap_grow(BLOCK / 8, 0);
	EXPECT_EQ(0, spawn_fork(verify_successors));
}

TEST_F(leftovers, dontfork_ends_with_its_block)
{
	expect_advice_to_end_with_its_block(MADV_DONTFORK);
}

TEST_F(leftovers, wipeonfork_ends_with_its_block)
{
	expect_advice_to_end_with_its_block(MADV_WIPEONFORK);
}

/* Like a debugger's, these accesses cannot wait for a fault handler. */
TEST_F(leftovers, untouched_block_is_open_to_proc_mem)
{
	int memory = open("/proc/self/mem", O_RDWR);
	char *block;

	ASSERT_LE(0, memory);
	heap_start_pager();
	block = valloc(4 * BLOCK);
	ASSERT_NE(NULL, block);
	for (size_t at = 0; at < BLOCK; at += MIB) {
		unsigned int rounds = 0;

		process_keep_waiting(&rounds);
		ASSERT_EQ(1, pwrite(memory, "x", 1, (off_t)(uintptr_t)(block + at)));
		EXPECT_EQ('x', block[at]);
	}
	free(block);
}

TEST_HARNESS_MAIN
