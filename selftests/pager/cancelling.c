/* SPDX-License-Identifier: MIT */
/* A fill that reaches the pager late leaves alone the pages that were returned meanwhile. */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "numa/policy.h"
#include "selftests/harness/spawn.h"
#include "selftests/pager/support/pace.h"
#include "uffd/fill.h"
#include "uffd/pager.h"

FIXTURE(late){};
FIXTURE_PAGER_MODES(late);

static struct span two_units(void)
{
	const size_t unit = geometry_unit();
	char *block = fallow_aligned_alloc(unit, 2 * unit);

	ASSERT_TRUE(block);
	return (struct span){ block, 2 * unit };
}

/* The request arrives as it would at a pager that was held up, and that the program has overtaken. */
static void fill_late(struct span units, uint64_t made_at)
{
	const struct target *target = policy_target(FALLOW_SPACE_MALLOC, NODE_NONE);
	const struct request request = { REQUEST_FILL, units, target, -1, .made_at = made_at };

	pager_post(&request);
	heap_settle_pager();
}

static void trim_before_a_late_fill(size_t kept)
{
	const struct span block = two_units();
	const uint64_t made_at = clock_now();

	/* This keeps the free stretch short. A long one would be unmapped. */
	two_units();
	ASSERT_TRUE(fallow_realloc(block.start, kept) == block.start);
	heap_settle_pager();
	fallow_trim();
	fill_late(block, made_at);
	EXPECT_EQ(0, process_resident_if_mapped(block.start + kept, block.size - kept));
}

TEST_F(late, fill_does_not_undo_a_trim)
{
	pace_start();
	for (int round = 0; round < 3; round++) {
		trim_before_a_late_fill(geometry_unit());
		trim_before_a_late_fill(geometry_unit() / 2 * 3);
	}
}

/* Returns false if a purge has returned a unit that shares the first one's slot. */
static bool fill_first_unit_only(void)
{
	const struct span block = two_units();
	const struct span second = span_between(block.start + geometry_unit(), span_end(block));
	uint64_t made_at;

	heap_settle_pager();
	pager_forget(block);
	heap_settle_pager();
	ASSERT_EQ(0, madvise(block.start, block.size, MADV_DONTNEED));
	made_at = clock_now();
	pager_cancel_fills(second);
	fill_late(block, made_at);
	EXPECT_EQ(0, process_resident_in(second.start, second.size));
	if (fill_is_cancelled(block.start, made_at))
		return false;
	EXPECT_EQ(geometry_unit(), process_resident_in(block.start, geometry_unit()));
	return true;
}

TEST_F(late, fill_stops_at_a_unit_that_was_cancelled)
{
	pace_start();
	for (int tries = 1; !fill_first_unit_only(); tries++)
		ASSERT_LT(tries, 5);
}

static const char cancelled_byte;

static void cancel(void)
{
	pager_cancel_fills((struct span){ (char *)&cancelled_byte, 1 });
}

/* Enters a time namespace whose clock shows half of what this one's does. */
static void turn_clock_back(void)
{
	const uint64_t before = clock_now();
	int fd;

	if (unshare(CLONE_NEWUSER | CLONE_NEWTIME))
		SKIP("this process may not create a time namespace");
	fd = open("/proc/self/timens_offsets", O_WRONLY | O_CLOEXEC);
	if (fd < 0 || dprintf(fd, "monotonic -%ju 0", (uintmax_t)(before / SECOND / 2)) < 0)
		SKIP("this process may not set the clock of its time namespace");
	close(fd);
	fd = open("/proc/self/ns/time_for_children", O_RDONLY | O_CLOEXEC);
	ASSERT_EQ(0, setns(fd, CLONE_NEWTIME));
	close(fd);
	if (clock_now() + 10 * SECOND > before)
		SKIP("the machine has just started, or its clock already has an offset");
}

/* A thread that was held up after reading the clock brings an earlier time too. */
TEST(cancellation_with_an_earlier_time_does_not_revive_a_fill)
{
	const uint64_t made_at = clock_now();

	cancel();
	turn_clock_back();
	cancel();
	EXPECT_TRUE(fill_is_cancelled(&cancelled_byte, made_at));
}

static void start_pager_and_expect_fills(void)
{
	heap_start_pager();
	heap_settle_pager();
	EXPECT_FALSE(fill_is_cancelled(&cancelled_byte, clock_now()));
}

TEST_WITH(cancellation_does_not_outlast_its_clock, .env = { "FALLOW_PAGER=thread" },
	  .before_exec = modes_before_exec)
{
	cancel();
	turn_clock_back();
	ASSERT_TRUE(fill_is_cancelled(&cancelled_byte, clock_now()));
	EXPECT_EQ(0, spawn_fork(start_pager_and_expect_fills));
	start_pager_and_expect_fills();
}

TEST_HARNESS_MAIN
