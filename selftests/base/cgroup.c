/* SPDX-License-Identifier: MIT */
/* Reads memory limits from mock cgroup trees in the test's own directory. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/kernel/cgroup.h"
#include "selftests/harness/harness.h"

static struct cgroup cgroup;

static void put(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	ASSERT_TRUE(file);
	fputs(text, file);
	ASSERT_EQ(0, fclose(file));
}

TEST(lowest_limit_among_the_ancestors_counts)
{
	ASSERT_EQ(0, mkdir("a", 0700) || mkdir("a/b", 0700) || mkdir("a/b/c", 0700));
	put("a/memory.max", "9000\n");
	put("a/b/memory.max", "5000\n");
	put("a/b/memory.current", "3000\n");
	put("a/b/c/memory.max", "max\n");
	cgroup_find_in(&cgroup, "1:name=systemd:/x\n0::/a/b/c\n", ".");
	EXPECT_TRUE(cgroup_has_room(&cgroup, 2000));
	EXPECT_FALSE(cgroup_has_room(&cgroup, 2001));
}

static void expect_room(size_t size)
{
	EXPECT_TRUE(cgroup_has_room(&cgroup, size));
	EXPECT_FALSE(cgroup_has_room(&cgroup, size + 1));
}

TEST(group_with_the_least_room_counts_whatever_its_limit)
{
	ASSERT_EQ(0, mkdir("a", 0700) || mkdir("a/b", 0700) || mkdir("a/b/c", 0700));
	put("a/memory.max", "9000\n");
	put("a/memory.current", "8500\n");
	put("a/b/c/memory.max", "5000\n");
	put("a/b/c/memory.current", "3000\n");
	cgroup_find_in(&cgroup, "0::/a/b/c\n", ".");
	expect_room(500);
	put("a/memory.stat", "inactive_file 100\n");
	expect_room(600);
	put("a/memory.current", "4000\n");
	expect_room(2000);
}

TEST(lower_of_high_and_max_counts)
{
	ASSERT_EQ(0, mkdir("a", 0700) || mkdir("a/b", 0700));
	put("a/memory.max", "max\n");
	put("a/memory.high", "5000\n");
	put("a/memory.current", "1000\n");
	cgroup_find_in(&cgroup, "0::/a/b\n", ".");
	expect_room(4000);
	put("a/memory.max", "6000\n");
	expect_room(4000);
	put("a/memory.max", "3000\n");
	expect_room(2000);
	EXPECT_FALSE(cgroup_has_room(&cgroup, SIZE_MAX));
}

TEST(usage_past_high_is_made_up_before_there_is_room)
{
	put("memory.high", "5000\n");
	put("memory.current", "5600\n");
	put("memory.stat", "inactive_file 700\nactive_file 300\n");
	cgroup_find_in(&cgroup, "0::/\n", ".");
	expect_room(400);
}

TEST(group_with_too_long_a_path_is_known_by_its_ancestors)
{
	char membership[2 * CGROUP_PATH_MAX] = "0::", path[sizeof(membership)];
	char *end = membership + strlen(membership);

	for (int depth = 1; depth <= 4; depth++) {
		end += sprintf(end, "/%0200d", depth);
		snprintf(path, sizeof(path), ".%s", membership + strlen("0::"));
		ASSERT_EQ(0, mkdir(path, 0700));
		snprintf(path, sizeof(path), ".%s/memory.max", membership + strlen("0::"));
		put(path, depth == 2 ? "5000\n" : "9000\n");
	}
	cgroup_find_in(&cgroup, membership, ".");
	expect_room(5000);
}

TEST(page_cache_counts_as_room)
{
	put("memory.max", "5000\n");
	put("memory.current", "5000\n");
	put("memory.stat", "anon 4000\ninactive_file 700\nactive_file 300\n");
	cgroup_find_in(&cgroup, "0::/\n", ".");
	EXPECT_TRUE(cgroup_has_room(&cgroup, 1000));
	EXPECT_FALSE(cgroup_has_room(&cgroup, 1001));
}

TEST(container_on_version_1_finds_its_limit_at_the_mount_point)
{
	ASSERT_EQ(0, mkdir("memory", 0700));
	put("memory/memory.limit_in_bytes", "5000\n");
	put("memory/memory.usage_in_bytes", "1000\n");
	cgroup_find_in(&cgroup, "4:memory:/docker/0123\n0::/\n", ".");
	EXPECT_TRUE(cgroup_has_room(&cgroup, 4000));
	EXPECT_FALSE(cgroup_has_room(&cgroup, 4001));
}

TEST(no_limit_leaves_any_room)
{
	ASSERT_EQ(0, mkdir("memory", 0700));
	put("memory/memory.limit_in_bytes", "9223372036854771712\n");
	cgroup_find_in(&cgroup, "4:memory:/\n", ".");
	EXPECT_TRUE(cgroup_has_room(&cgroup, SIZE_MAX));
	cgroup_find_in(&cgroup, "", ".");
	EXPECT_TRUE(cgroup_has_room(&cgroup, SIZE_MAX));
}

TEST_HARNESS_MAIN
