// SPDX-License-Identifier: MIT
/* With cold pages, a program whose heap is twice its cgroup's limit runs to the end. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "selftests/cold/support/chill.h"
#include "selftests/harness/group.h"
#include "selftests/harness/spawn.h"

#define LIMIT (80 * MIB)
#define BLOCK_SIZE (256 * KIB)
#define BLOCKS (2 * LIMIT / BLOCK_SIZE)
#define HOT_EVERY 5

/* Records are this far apart, in blocks that are otherwise filled. That leaves about a tenth after compression. */
#define RECORD_GAP 128

static char *blocks[BLOCKS];

static uint64_t record(size_t block, size_t offset)
{
	uint64_t state = block * BLOCK_SIZE + offset;

	return pattern_random(&state);
}

static void check(size_t block, size_t stride)
{
	for (size_t at = 0; at < BLOCK_SIZE; at += stride) {
		if (*(uint64_t *)(blocks[block] + at) != record(block, at))
			FAIL("block %zu is wrong at %zu", block, at);
	}
}

static void serve(size_t count)
{
	for (size_t block = 0; block < count; block += HOT_EVERY)
		check(block, process_page_size());
}

static void grow(char *(*allocate)(void))
{
	for (size_t block = 0; block < BLOCKS; block++) {
		blocks[block] = memset(allocate(), 'x', BLOCK_SIZE);
		for (size_t at = 0; at < BLOCK_SIZE; at += RECORD_GAP)
			*(uint64_t *)(blocks[block] + at) = record(block, at);
		if (block % 32 == 0)
			serve(block);
	}
}

static char *take_from_malloc(void)
{
	return malloc(BLOCK_SIZE);
}

static char *take_from_kernel(void)
{
	return mmap(NULL, BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void check_some(void)
{
	for (size_t block = 0; block < BLOCKS; block += 7)
		check(block, BLOCK_SIZE);
}

SUBPROGRAM(on_malloc)
{
	grow(take_from_malloc);
	for (size_t block = 0; block < BLOCKS; block++)
		check(block, RECORD_GAP);
}

SUBPROGRAM(on_mappings)
{
	grow(take_from_kernel);
	ASSERT_EQ(0, spawn_fork(check_some));
	ASSERT_EQ(0, setuid(HARNESS_NOBODY));
	serve(BLOCKS);
	check_some();
}

FIXTURE(doubled){};

FIXTURE_SETUP(doubled)
{
	group_create(LIMIT);
	chill_before_exec();
}

FIXTURE_TEARDOWN(doubled)
{
	group_remove();
}

static int run(const char *subprogram, const char *setting)
{
	return spawn_run(&(struct spawn){
		.subprogram = subprogram, .env = { setting }, .before_exec = group_join });
}

TEST_F(doubled, heap_is_killed_without_cold_pages)
{
	EXPECT_EQ(-SIGKILL, run("on_malloc", "FALLOW_COLD=off"));
}

TEST_F(doubled, heap_of_malloc_is_read_to_its_end)
{
	EXPECT_EQ(0, run("on_malloc", "FALLOW_COLD=1h"));
}

TEST_F(doubled, heap_of_mappings_outlasts_a_fork_and_a_change_of_user)
{
	EXPECT_EQ(0, run("on_mappings", "FALLOW_COLD=1h"));
}

TEST_HARNESS_MAIN
