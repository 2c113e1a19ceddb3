// SPDX-License-Identifier: MIT
/* The rules that bound the cost of cold pages, with no keeper and no waiting. */
#include "cold/thrift.h"
#include "base/kernel/clock.h"
#include "selftests/harness/harness.h"

#define DELAY (3600 * SECOND)
#define HOURLY .env = { "FALLOW_COLD=1h" }

/* Return: how many delays a miss now makes @chunk rest for. Then that time passes. */
static uint64_t miss(struct chunk *chunk)
{
	const uint64_t before = clock_now();
	uint64_t end;

	thrift_note_hot(chunk, 4);
	end = chunk->rest_end;
	EXPECT_EQ(4, thrift_resting(chunk, end - 1));
	EXPECT_EQ(0, thrift_resting(chunk, end));
	chunk->rest_end = before;
	return (end - before) / DELAY;
}

TEST_WITH(each_miss_doubles_the_rest_up_to_a_bound, HOURLY)
{
	static const uint64_t rests[] = { 2, 4, 8, 16, 32, 32, 32 };
	struct chunk chunk = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(rests); i++)
		EXPECT_EQ(rests[i], miss(&chunk));
}

TEST_WITH(misses_during_a_rest_are_one_strike, HOURLY)
{
	struct chunk chunk = { 0 };

	thrift_note_hot(&chunk, 1);
	thrift_note_hot(&chunk, 2);
	EXPECT_EQ(1, chunk.strikes);
	EXPECT_EQ(3, thrift_resting(&chunk, clock_now()));
}

TEST_WITH(lost_time_stops_the_probes, HOURLY)
{
	thrift_init();
	thrift_charge(100 * MILLISECOND);
	EXPECT_EQ(THRIFT_SOLVENT, thrift_state());
	thrift_charge(850 * MILLISECOND);
	EXPECT_EQ(THRIFT_IN_DEBT, thrift_state());
	thrift_charge(10 * SECOND);
	EXPECT_EQ(THRIFT_THRASHING, thrift_state());
}

TEST_WITH(large_heap_may_lose_more_but_only_once, HOURLY)
{
	thrift_init();
	thrift_note_heap(10 * GIB, DELAY);
	thrift_note_heap(10 * GIB, 3 * DELAY);
	thrift_charge(160 * SECOND);
	EXPECT_EQ(THRIFT_SOLVENT, thrift_state());
	thrift_note_heap(10 * GIB, 9 * DELAY);
	thrift_charge(40 * SECOND);
	EXPECT_EQ(THRIFT_THRASHING, thrift_state());
}

TEST_WITH(growing_heap_is_granted_nothing_until_it_stops, HOURLY)
{
	thrift_init();
	thrift_charge(40 * SECOND);
	for (size_t size = 1; size <= 10; size++) {
		thrift_note_heap(size * GIB, 3 * size * DELAY);
		EXPECT_EQ(THRIFT_THRASHING, thrift_state());
	}
	thrift_note_heap(10 * GIB, 31 * DELAY);
	EXPECT_EQ(THRIFT_THRASHING, thrift_state());
	thrift_note_heap(10 * GIB + MIB, 32 * DELAY);
	EXPECT_EQ(THRIFT_SOLVENT, thrift_state());
}

TEST_WITH(growth_below_an_earlier_peak_is_growth, HOURLY)
{
	thrift_init();
	thrift_charge(40 * SECOND);
	thrift_note_heap(10 * GIB, DELAY);
	thrift_note_heap(100 * MIB, 2 * DELAY);
	thrift_note_heap(8 * GIB, 9 * DELAY);
	EXPECT_EQ(THRIFT_THRASHING, thrift_state());
	thrift_note_heap(7 * GIB, 10 * DELAY);
	thrift_note_heap(8 * GIB, 11 * DELAY);
	EXPECT_EQ(THRIFT_SOLVENT, thrift_state());
}

TEST_HARNESS_MAIN
