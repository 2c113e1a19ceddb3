/* SPDX-License-Identifier: MIT */
/* Policies from FALLOW_NUMA, from the API and from numactl put pages where they say. */
#include <errno.h>
#include <linux/mempolicy.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "selftests/harness/spawn.h"
#include "selftests/numa/support/where.h"

#define GROWTH (24 * MIB)

FIXTURE(policy){};
FIXTURE_MODES(policy);

FIXTURE_SETUP(policy)
{
	where_require_nodes(2);
	where_run_on(0, 0);
}

static void note_fullest_node(const struct fallow_usage *usage, void *node)
{
	if (usage->kind == FALLOW_USAGE_NODE && usage->live_bytes >= 2 * GROWTH)
		*(long *)node = strtol(usage->name, NULL, 10);
}

static void expect_all_on(int node)
{
	long reported = -1;

	EXPECT_ON_NODE(node, where_chain(where_grow(GROWTH, 0)));
	EXPECT_ON_NODE(node, where_chain(where_grow(GROWTH, GROWTH)));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 1));
	ASSERT_EQ(0, fallow_inspect(0, NULL, note_fullest_node, &reported, NULL));
	EXPECT_EQ(node, reported);
}

/* Among so few huge pages, the probes' small ones upset the balance. */
static void expect_even(struct spread spread)
{
	EXPECT_GE(where_percent(spread, 0), 25);
	EXPECT_GE(where_percent(spread, 1), 25);
	EXPECT_EQ(spread.total, spread.on[0] + spread.on[1]);
}

static void expect_all_interleaved(void)
{
	expect_even(where_chain(where_grow(GROWTH, 0)));
	expect_even(where_chain(where_grow(GROWTH, GROWTH)));
	EXPECT_LE(GROWTH, fallow_numa_used_bytes(FALLOW_SPACE_MALLOC, 1));
}

/* As numactl does. On one node it fails, and the test then skips itself. */
static void inherit(int mode, unsigned long nodes)
{
	syscall(SYS_set_mempolicy, mode, &nodes, 64);
}

static void inherit_bind_1(void)
{
	inherit(MPOL_BIND, 2);
}

static void inherit_interleave(void)
{
	inherit(MPOL_INTERLEAVE, 3);
}

TEST_F_WITH(policy, preferred_node_gets_everything, .env = { "FALLOW_NUMA=malloc=preferred:1" })
{
	expect_all_on(1);
}

TEST_F_WITH(policy, bound_node_gets_everything, .env = { "FALLOW_NUMA=Bind:1, young=local" })
{
	expect_all_on(1);
}

TEST_F_WITH(policy, binding_to_several_nodes_takes_the_nearest, .env = { "FALLOW_NUMA=bind:0,1" })
{
	struct spread spread = { 0 };
	char *block;

	where_run_on(1, 0);
	expect_all_on(1);
	block = fallow_malloc(2 * GROWTH);
	where_run_on(0, 0);
	pattern_fill(block, GROWTH, 1);
	where_add_block(&spread, block, GROWTH);
	EXPECT_ON_NODE(1, spread);
}

TEST_WITH(locked_memory_is_placed_too, .env = { "FALLOW_NUMA=bind:1" }, .user = USER_ROOT)
{
	where_require_nodes(2);
	where_run_on(0, 0);
	ASSERT_EQ(0, mlockall(MCL_FUTURE));
	EXPECT_ON_NODE(1, where_chain(heap_grow(GROWTH, 0)));
}

/* It has its own copy of some of libnuma's variables. */
TEST(numactl_itself_can_be_preloaded)
{
	struct spawn numactl = { .path = "/usr/bin/numactl", .argument = "--show" };

	where_require_nodes(2);
	ASSERT_TRUE(getenv("LD_PRELOAD"));
	EXPECT_EQ(0, spawn_run(&numactl));
}

TEST_F_WITH(policy, interleaving_is_even, .env = { "FALLOW_NUMA=malloc=interleave:0-1" })
{
	expect_all_interleaved();
}

TEST_F_WITH(policy, inherited_binding_beats_the_default, .before_exec = inherit_bind_1)
{
	expect_all_on(1);
}

TEST_F_WITH(policy, inherited_interleaving_beats_the_default, .before_exec = inherit_interleave)
{
	expect_all_interleaved();
}

TEST_F_WITH(policy, setting_beats_what_was_inherited, .env = { "FALLOW_NUMA=local" },
	    .before_exec = inherit_bind_1)
{
	expect_all_on(0);
}

TEST_F(policy, api_changes_the_policy_and_changes_it_back)
{
	heap_release(where_grow(GROWTH / 2, 0));
	ASSERT_EQ(0, fallow_numa_set_policy(FALLOW_SPACE_MALLOC, FALLOW_NUMA_BIND, "+1", NULL));
	EXPECT_ON_NODE(1, where_chain(where_grow(GROWTH, 0)));
	ASSERT_EQ(0, fallow_numa_set_policy(FALLOW_SPACE_MALLOC, FALLOW_NUMA_DEFAULT, NULL, NULL));
	EXPECT_ON_NODE(0, where_chain(where_grow(GROWTH, 0)));
}

static void grow_on_node_1(void)
{
	where_run_on(1, 0);
	EXPECT_ON_NODE(1, where_chain(where_grow(GROWTH, 0)));
}

TEST_F(policy, child_of_a_fork_goes_on_placing)
{
	where_grow(GROWTH, 0);
	EXPECT_EQ(0, spawn_fork(grow_on_node_1));
}

TEST_HARNESS_MAIN
