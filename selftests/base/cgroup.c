/* SPDX-License-Identifier: MIT */
/* Reads memory limits from mock cgroup trees in the test's own directory. */
#include <stdio.h>
#include <sys/stat.h>

#include "base/cgroup.h"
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
