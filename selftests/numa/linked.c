/* SPDX-License-Identifier: MIT */
/* What a program that links libfallow sees on any machine. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "region/taint.h"
#include "selftests/numa/support/where.h"

static size_t count_nodes(void)
{
	size_t count = 0;

	for (int node = -1; (node = fallow_numa_next_node(node)) >= 0;)
		count++;
	return count;
}

TEST(libnuma_is_loaded_only_for_several_nodes)
{
	bool loaded;

	heap_exercise();
	loaded = dlopen("libnuma.so.1", RTLD_NOW | RTLD_NOLOAD);
	EXPECT_EQ(count_nodes() > 1, loaded);
	EXPECT_EQ(count_nodes() > 1 ? FALLOW_NUMA_BINDING : FALLOW_NUMA_INACTIVE,
		  fallow_numa_get_state(NULL));
}

TEST_WITH(
	setting_that_names_a_missing_node_gets_one_line, .env = { "FALLOW_NUMA=old=preferred:999" },
	.message =
		"fallow: ignoring FALLOW_NUMA=old=preferred:999: there is no node 999 *are [0-9]*")
{
	heap_exercise();
}

TEST(bad_arguments_are_named)
{
	struct fallow_error error;

	EXPECT_EQ(-EINVAL, fallow_numa_set_policy(99, FALLOW_NUMA_LOCAL, NULL, &error));
	EXPECT_TRUE(strstr(error.message, "no space number 99"));
	EXPECT_EQ(-EINVAL, fallow_numa_set_policy(FALLOW_SPACE_OLD, 99, NULL, &error));
	EXPECT_TRUE(strstr(error.message, "no policy number 99"));
	EXPECT_EQ(-EINVAL,
		  fallow_numa_set_policy(FALLOW_SPACE_OLD, FALLOW_NUMA_BIND, NULL, &error));
	EXPECT_EQ(EINVAL, error.code);
	EXPECT_EQ(0, fallow_numa_set_policy(FALLOW_SPACE_OLD, FALLOW_NUMA_BIND, "all", NULL));
}

TEST(counters_add_up_and_asking_about_a_page_does_not_touch_it)
{
	char *block = fallow_malloc(64 * MIB);
	size_t total = 0;

	for (int node = -1; (node = fallow_numa_next_node(node)) >= 0;)
		total += fallow_numa_used_bytes(FALLOW_SPACE_MALLOC, node);
	EXPECT_EQ(64 * MIB + region_trailer_size(), total);
	if (access("/sys/devices/system/node", F_OK))
		SKIP("the kernel was built without NUMA");
	EXPECT_EQ(-ENOENT, fallow_numa_node_of(block + 32 * MIB));
	block[32 * MIB] = 1;
	EXPECT_LE(0, fallow_numa_node_of(block + 32 * MIB));
}

TEST(first_allocation_is_placed)
{
	where_require_nodes(2);
	where_run_on(1, 0);
	EXPECT_ON_NODE(1, where_chain(where_grow(24 * MIB, 0)));
	EXPECT_EQ(0, fallow_numa_used_bytes(FALLOW_SPACE_MALLOC, 0));
}

TEST_HARNESS_MAIN
