// SPDX-License-Identifier: MIT
/* The rules that bound the cost of cold pages, with no cold service and no waiting. */
#include "cold/budget.h"
#include "base/kernel/clock.h"
#include "selftests/harness/harness.h"

#define DELAY (3600 * SECOND)
#define HOURLY .env = { "FALLOW_COLD=1h" }

/* Return: how many delays a miss now makes @cluster rest for. Then that time passes. */
static uint64_t miss(struct cluster *cluster)
{
	const uint64_t before = clock_now();
	uint64_t end;

	cold_budget_note_hot(cluster, 4);
	end = cluster->hot_until;
	EXPECT_EQ(4, cold_budget_hot_pages(cluster, end - 1));
	EXPECT_EQ(0, cold_budget_hot_pages(cluster, end));
	cluster->hot_until = before;
	return (end - before) / DELAY;
}

TEST_WITH(each_miss_doubles_the_rest_up_to_a_bound, HOURLY)
{
	static const uint64_t rests[] = { 2, 4, 8, 16, 32, 32, 32 };
	struct cluster cluster = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(rests); i++)
		EXPECT_EQ(rests[i], miss(&cluster));
}

TEST_WITH(misses_during_a_rest_are_one_strike, HOURLY)
{
	struct cluster cluster = { 0 };

	cold_budget_note_hot(&cluster, 1);
	cold_budget_note_hot(&cluster, 2);
	EXPECT_EQ(1, cluster.backoff);
	EXPECT_EQ(3, cold_budget_hot_pages(&cluster, clock_now()));
}

TEST_WITH(lost_time_stops_the_probes, HOURLY)
{
	cold_budget_init();
	cold_budget_charge(100 * MILLISECOND);
	EXPECT_EQ(COLD_BUDGET_IN_CREDIT, cold_budget_state());
	cold_budget_charge(850 * MILLISECOND);
	EXPECT_EQ(COLD_BUDGET_IN_DEBT, cold_budget_state());
	cold_budget_charge(10 * SECOND);
	EXPECT_EQ(COLD_BUDGET_THRASHING, cold_budget_state());
}

TEST_WITH(large_heap_may_lose_more_but_only_once, HOURLY)
{
	cold_budget_init();
	cold_budget_note_heap(10 * GIB, DELAY);
	cold_budget_note_heap(10 * GIB, 3 * DELAY);
	cold_budget_charge(160 * SECOND);
	EXPECT_EQ(COLD_BUDGET_IN_CREDIT, cold_budget_state());
	cold_budget_note_heap(10 * GIB, 9 * DELAY);
	cold_budget_charge(40 * SECOND);
	EXPECT_EQ(COLD_BUDGET_THRASHING, cold_budget_state());
}

TEST_WITH(growing_heap_is_granted_nothing_until_it_stops, HOURLY)
{
	cold_budget_init();
	cold_budget_charge(40 * SECOND);
	for (size_t size = 1; size <= 10; size++) {
		cold_budget_note_heap(size * GIB, 3 * size * DELAY);
		EXPECT_EQ(COLD_BUDGET_THRASHING, cold_budget_state());
	}
	cold_budget_note_heap(10 * GIB, 31 * DELAY);
	EXPECT_EQ(COLD_BUDGET_THRASHING, cold_budget_state());
	cold_budget_note_heap(10 * GIB + MIB, 32 * DELAY);
	EXPECT_EQ(COLD_BUDGET_IN_CREDIT, cold_budget_state());
}

TEST_WITH(growth_below_an_earlier_peak_is_growth, HOURLY)
{
	cold_budget_init();
	cold_budget_charge(40 * SECOND);
	cold_budget_note_heap(10 * GIB, DELAY);
	cold_budget_note_heap(100 * MIB, 2 * DELAY);
	cold_budget_note_heap(8 * GIB, 9 * DELAY);
	EXPECT_EQ(COLD_BUDGET_THRASHING, cold_budget_state());
	cold_budget_note_heap(7 * GIB, 10 * DELAY);
	cold_budget_note_heap(8 * GIB, 11 * DELAY);
	EXPECT_EQ(COLD_BUDGET_IN_CREDIT, cold_budget_state());
}

TEST_HARNESS_MAIN
