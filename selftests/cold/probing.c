// SPDX-License-Identifier: MIT
/* The cold service finds cold pages by itself, and keeps its cost down. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/cold/support/chill.h"

static void touch(const char *byte)
{
	(void)*(const volatile char *)byte;
}

static bool has_gone_while_touching(char *cold, const char *hot)
{
	for (size_t at = 0; at < CHILL_SIZE; at += process_page_size())
		touch(hot + at);
	return process_resident_in(cold, CHILL_SIZE) == 0 && heap_stats().cold_bytes >= CHILL_SIZE;
}

TEST_WITH(untouched_block_goes_beside_one_in_use, CHILL_OPTIONS("FALLOW_COLD=50ms"))
{
	char *cold, *hot;

	chill_start();
	cold = chill_warm_block(1);
	hot = chill_warm_block(2);
	EXPECT_TRUE(EVENTUALLY(has_gone_while_touching(cold, hot)));
	EXPECT_TRUE(pattern_holds(cold, CHILL_SIZE, 1));
	EXPECT_TRUE(pattern_holds(hot, CHILL_SIZE, 2));
}

static bool has_been_probed_while_touching(const char *hot, uint64_t bytes)
{
	for (size_t at = 0; at < CHILL_SIZE; at += process_page_size())
		touch(hot + at);
	return heap_stats().cold_probed_bytes >= bytes;
}

/* Splitting a huge page leaves a hole where it was blank, so the unit cannot have it back. */
TEST_WITH(hot_unit_with_a_blank_page_goes_once_it_is_left, CHILL_OPTIONS("FALLOW_COLD=20ms"))
{
	const size_t page = process_page_size();
	uint64_t probed;
	char *block;

	chill_start();
	block = chill_warm_block(1);
	for (size_t at = 0; at < CHILL_SIZE; at += MIB)
		memset(block + at, 0, page);
	chill_collapse(block);
	probed = heap_stats().cold_probed_bytes;
	ASSERT_TRUE(EVENTUALLY(has_been_probed_while_touching(block, probed + CHILL_SIZE)));
	EXPECT_TRUE(EVENTUALLY(process_resident_in(block, CHILL_SIZE) <= CHILL_SIZE / MIB * page));
}

TEST_WITH(nothing_goes_before_its_time, CHILL_OPTIONS(ON_DEMAND))
{
	char *block;

	chill_start();
	block = chill_warm_block(1);
	usleep(300 * 1000);
	EXPECT_EQ(CHILL_SIZE, process_resident_in(block, CHILL_SIZE));
}

TEST_WITH(stray_touch_brings_back_one_page, CHILL_OPTIONS(ON_DEMAND))
{
	char *block;

	chill_start();
	block = chill_block(1);
	usleep(5000);
	touch(block + MIB + 5 * process_page_size());
	EXPECT_EQ(process_page_size(), process_resident_in(block, CHILL_SIZE));
}

/* Goes a page further. A fault alone brings back no more than its chunk of 16. */
static bool is_overtaken(char **scan, char *end)
{
	char *const beyond = *scan + 16 * process_page_size();

	ASSERT_LT(beyond, end);
	touch(*scan);
	*scan += process_page_size();
	return process_resident_in(beyond, (size_t)(end - beyond)) > 0;
}

TEST_WITH(scan_is_met_ahead, CHILL_OPTIONS(ON_DEMAND))
{
	char *block, *scan;

	chill_start();
	block = chill_block(1);
	for (scan = block; scan < block + CHILL_SIZE / 2; scan += process_page_size())
		touch(scan);
	/* What has been restored ahead may end just here, until the next fault. */
	EXPECT_TRUE(EVENTUALLY(is_overtaken(&scan, block + CHILL_SIZE)));
}

TEST_HARNESS_MAIN
