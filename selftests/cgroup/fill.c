// SPDX-License-Identifier: MIT
/* A program can use nine tenths of its cgroup's memory limit, whatever is populated ahead of it. */
#include <fcntl.h>
#include <grp.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "selftests/harness/group.h"
#include "selftests/harness/heap.h"
#include "selftests/harness/spawn.h"

#define LIMIT (192 * MIB)
#define MOST (LIMIT / 10 * 9)

#define BALLAST (128 * MIB)
#define BALLAST_FILE "/dev/shm/ballast"

static void join_group_as_an_ordinary_user(void)
{
	group_join();
	ASSERT_EQ(0, setgroups(0, NULL));
	ASSERT_EQ(0, setgid(HARNESS_NOBODY));
	ASSERT_EQ(0, setuid(HARNESS_NOBODY));
}

/* Writes @bytes in blocks of up to @most bytes. Each is as large as its size class. */
static struct chain *fill(size_t bytes, size_t least, size_t most)
{
	struct chain *chain = NULL;
	uint64_t state = 0;

	for (size_t total = 0; total < bytes; total += chain->size) {
		size_t size = least + pattern_random(&state) % (most - least + 1);
		struct chain *link = malloc(size_clamp(bytes - total, sizeof(*link), size));

		ASSERT_NE(NULL, link);
		*link = (struct chain){ chain, malloc_usable_size(link) };
		pattern_fill(link + 1, link->size - sizeof(*link), (uintptr_t)link);
		chain = link;
	}
	heap_await_mode(modes_expected());
	return chain;
}

SUBPROGRAM(small_blocks)
{
	heap_verify(fill(MOST, 16, 2 * KIB));
}

SUBPROGRAM(large_blocks)
{
	heap_verify(fill(MOST, 4 * MIB, 40 * MIB));
}

SUBPROGRAM(one_block)
{
	heap_verify(fill(MOST, MOST, MOST));
}

SUBPROGRAM(small_then_large_blocks)
{
	heap_release(fill(MOST, 16, 2 * KIB));
	heap_verify(fill(MOST, 4 * MIB, 40 * MIB));
}

/* The small blocks end just inside a huge page of either size, whose rest must not be lost. */
SUBPROGRAM(small_beside_large_blocks)
{
	struct chain *small = fill(129 * MIB, 16, 2 * KIB);

	heap_verify(fill(MOST - 129 * MIB, 40 * MIB, 40 * MIB));
	heap_verify(small);
}

SUBPROGRAM(barely_used_buffers)
{
	for (size_t total = 0; total < 4 * LIMIT; total += 32 * KIB)
		*(volatile char *)malloc(32 * KIB) = 1;
	heap_verify(fill(MOST / 4, 16, 2 * KIB));
}

SUBPROGRAM(too_much)
{
	fill(LIMIT + MIB, MIB, MIB);
}

FIXTURE(limit){};
FIXTURE_VARIANT(limit)
{
	void (*join)(void);
};

/* Only root may move a process into the group, so the program changes its user after that. */
#define LIMIT_MODE(name, setting, how)                                                \
	FIXTURE_VARIANT_ADD_WITH(limit, name, .env = { "FALLOW_PAGER=" setting },     \
				 .user = USER_ROOT, .before_exec = modes_before_exec) \
	{                                                                             \
		(how)                                                                 \
	}

LIMIT_MODE(uffd_root, "uffd", group_join);
LIMIT_MODE(thread_user, "thread", join_group_as_an_ordinary_user);
LIMIT_MODE(off_user, "off", join_group_as_an_ordinary_user);

FIXTURE_SETUP(limit)
{
	group_create(LIMIT);
}

FIXTURE_TEARDOWN(limit)
{
	if (group_inner[0]) {
		group_inner = "";
		unlink(BALLAST_FILE);
		EXPECT_TRUE(EVENTUALLY(rmdir(group_file("inner")) == 0));
	}
	group_remove();
}

static void expect_to_fit(const char *subprogram, const FIXTURE_VARIANT(limit) * variant)
{
	struct spawn program = { .subprogram = subprogram, .before_exec = variant->join };

	ASSERT_EQ(0, spawn_run(&program));
	EXPECT_MATCH("*\noom_kill 0\n*", group_read("memory.events"));
	EXPECT_LE(MOST, strtoull(group_read("memory.peak"), NULL, 10));
}

TEST_F(limit, small_blocks_fill_nine_tenths)
{
	expect_to_fit("small_blocks", variant);
}

TEST_F(limit, large_blocks_fill_nine_tenths)
{
	expect_to_fit("large_blocks", variant);
}

TEST_F(limit, one_block_fills_nine_tenths)
{
	expect_to_fit("one_block", variant);
}

TEST_F(limit, small_and_large_blocks_together_fill_nine_tenths)
{
	expect_to_fit("small_beside_large_blocks", variant);
}

TEST_F(limit, freed_small_blocks_make_room_for_large_ones)
{
	expect_to_fit("small_then_large_blocks", variant);
}

TEST_F(limit, barely_used_buffers_may_add_up_to_more)
{
	struct spawn program = { .subprogram = "barely_used_buffers",
				 .before_exec = variant->join };

	EXPECT_EQ(0, spawn_run(&program));
}

TEST_F(limit, program_within_memory_high_is_never_throttled)
{
	group_write("memory.max", 2 * LIMIT);
	group_write("memory.high", LIMIT);
	expect_to_fit("small_then_large_blocks", variant);
	EXPECT_MATCH("*\nhigh 0\n*", group_read("memory.events"));
}

/* The pages of a tmpfs stay charged to the group that first had them. */
static void leave_ballast(void)
{
	const int fd = open(BALLAST_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	group_join();
	ASSERT_EQ(0, fallocate(fd, 0, 0, BALLAST));
}

TEST_F(limit, ancestor_with_a_higher_limit_but_less_room_counts)
{
	FILE *control;

	group_write("memory.max", LIMIT + BALLAST);
	ASSERT_EQ(0, mkdir(group_file("inner"), 0755));
	ASSERT_EQ(0, spawn_fork(leave_ballast));
	control = fopen(group_file("cgroup.subtree_control"), "w");
	group_inner = "inner/";
	ASSERT_TRUE(control && fputs("+memory", control) >= 0 && !fclose(control));
	group_write("memory.max", LIMIT + BALLAST - MIB);
	expect_to_fit("small_then_large_blocks", variant);
}

TEST_F(limit, program_that_passes_it_is_killed)
{
	struct spawn program = { .subprogram = "too_much", .before_exec = variant->join };

	EXPECT_EQ(-SIGKILL, spawn_run(&program));
	EXPECT_MATCH("*\noom_kill [1-9]*", group_read("memory.events"));
}

TEST_HARNESS_MAIN
