/* SPDX-License-Identifier: MIT */
/*
 * Nodes that are full, or lack memory or CPUs. In the guest with four, node 2 has no memory and is
 * nearest to 1, and node 3 has no CPU and is nearest to 0.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/harness/spawn.h"
#include "selftests/numa/support/where.h"

#define GROWTH (24 * MIB)

FIXTURE(uneven){};
FIXTURE_MODES(uneven);

FIXTURE_SETUP(uneven)
{
	where_require_nodes(4);
}

TEST_F(uneven, thread_on_a_node_without_memory_gets_the_nearest)
{
	where_run_on(2, 0);
	EXPECT_ON_NODE(1, where_chain(where_grow(GROWTH, 0)));
}

TEST_F(uneven, node_without_cpus_can_be_preferred)
{
	ASSERT_EQ(0, fallow_numa_set_policy(FALLOW_SPACE_MALLOC, FALLOW_NUMA_PREFERRED, "3", NULL));
	EXPECT_ON_NODE(3, where_chain(where_grow(GROWTH, 0)));
	EXPECT_ON_NODE(3, where_chain(where_grow(GROWTH, GROWTH)));
}

TEST_F(uneven, interleaving_passes_over_the_node_without_memory)
{
	struct spread spread;

	ASSERT_EQ(0,
		  fallow_numa_set_policy(FALLOW_SPACE_MALLOC, FALLOW_NUMA_INTERLEAVE, NULL, NULL));
	spread = where_chain(where_grow(2 * GROWTH, 0));
	for (int node = 0; node < 4; node++)
		EXPECT_EQ(node != 2, where_percent(spread, node) >= 25);
}

TEST(node_without_memory_is_refused_with_the_valid_ones)
{
	struct fallow_error error;

	where_require_nodes(4);
	EXPECT_EQ(-EINVAL, fallow_numa_set_policy(FALLOW_SPACE_OLD, FALLOW_NUMA_BIND, "2", &error));
	EXPECT_TRUE(strstr(error.message, "the valid nodes are 0-1,3"));
}

static struct spread overfill_node_0(void)
{
	char text[4 * KIB];
	size_t size;

	process_read_file("/sys/devices/system/node/node0/meminfo", text, sizeof(text));
	size = strtoul(strstr(text, "MemFree:") + strlen("MemFree:"), NULL, 10) * KIB + GROWTH;
	where_run_on(0, 0);
	return where_chain(heap_grow(size, 64 * KIB));
}

TEST_WITH(full_node_spills_to_the_nearest, .timeout = 60)
{
	struct spread spread;

	where_require_nodes(4);
	spread = overfill_node_0();
	EXPECT_GE(spread.on[3] * process_page_size(), GROWTH);
	EXPECT_EQ(0, where_percent(spread, 1));
}

TEST_WITH(full_node_spills_only_within_its_binding, .timeout = 60)
{
	struct spread spread;

	where_require_nodes(4);
	ASSERT_EQ(0, fallow_numa_set_policy(FALLOW_SPACE_MALLOC, FALLOW_NUMA_BIND, "0-1", NULL));
	spread = overfill_node_0();
	EXPECT_GE(spread.on[1] * process_page_size(), GROWTH);
	EXPECT_EQ(0, spread.on[3]);
}

TEST_HARNESS_MAIN
