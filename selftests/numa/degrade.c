/* SPDX-License-Identifier: MIT */
/* Without mbind, pages go by first touch; without placement, they go wherever the pager is. */
#include <errno.h>

#include "base/kernel/inject.h"
#include "selftests/harness/filter.h"
#include "selftests/numa/support/where.h"

#define GROWTH (24 * MIB)

FIXTURE(remote_pager){};
FIXTURE_MODES(remote_pager);

FIXTURE_SETUP(remote_pager)
{
	where_require_nodes(2);
}

/* Grows on node 0, with every thread of the pager's held on node 1. */
static struct spread grow_far_from_the_pager(void)
{
	pid_t helpers[PROCESS_HELPERS_MAX];

	where_run_on(0, 0);
	heap_start_pager();
	where_grow(GROWTH / 4, 0);
	heap_settle_pager();
	for (size_t count = process_helpers(helpers); count--;)
		where_run_on(1, helpers[count]);
	return where_chain(where_grow(GROWTH, 0));
}

TEST_F(remote_pager, populates_for_the_users_node)
{
	EXPECT_ON_NODE(0, grow_far_from_the_pager());
	EXPECT_EQ(FALLOW_NUMA_BINDING, fallow_numa_get_state(NULL));
}

/* This shows that the other tests can fail. */
TEST_F_WITH(remote_pager, misplaces_pages_with_placement_off, .env = { "FALLOW_NUMA=off" })
{
	size_t percent = where_percent(grow_far_from_the_pager(), 0);

	if (variant->asked == FALLOW_PAGER_OFF)
		EXPECT_GE(percent, 99);
	else
		EXPECT_LT(percent, 90);
	EXPECT_EQ(FALLOW_NUMA_INACTIVE, fallow_numa_get_state(NULL));
}

static void expect_first_touch(void)
{
	EXPECT_ON_NODE(0, grow_far_from_the_pager());
	EXPECT_EQ(FALLOW_NUMA_FIRST_TOUCH, fallow_numa_get_state(NULL));
	where_run_on(1, 0);
	EXPECT_ON_NODE(1, where_chain(where_grow(GROWTH, 0)));
}

TEST_F(remote_pager, leaves_pages_to_first_touch_when_mbind_fails)
{
	fallow_inject(INJECT_MBIND, 1, EPERM);
	expect_first_touch();
}

static void kill_on_numa_calls(void)
{
	filter_call(SYS_mbind, FILTER_KILL, 0);
	filter_call(SYS_get_mempolicy, FILTER_KILL, 0);
}

TEST_F_WITH(remote_pager, makes_no_numa_call_under_a_filter, .before_exec = kill_on_numa_calls)
{
	expect_first_touch();
}

TEST_F(remote_pager, stops_its_numa_calls_when_a_filter_arrives)
{
	where_run_on(0, 0);
	heap_start_pager();
	heap_settle_pager();
	filter_call(SYS_mbind, FILTER_KILL, SECCOMP_FILTER_FLAG_TSYNC);
	where_run_on(1, 0);
	heap_grow(GROWTH, GROWTH);
	EXPECT_ON_NODE(1, where_chain(where_grow(GROWTH, 0)));
	EXPECT_EQ(FALLOW_NUMA_FIRST_TOUCH, fallow_numa_get_state(NULL));
}

TEST_HARNESS_MAIN
