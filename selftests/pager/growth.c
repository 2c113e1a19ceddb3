/* SPDX-License-Identifier: MIT */
/* The pager runs ahead of a growing heap, and stands aside when it has no core. */
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#include "base/kernel/inject.h"
#include "selftests/pager/support/pace.h"
#include "uffd/load.h"
#include "uffd/mode.h"

#define GROWTH size_max(96 * MIB, 12 * geometry_unit())
#define STEP (256 * KIB)

FIXTURE(growth){};
FIXTURE_PAGER_MODES(growth);

struct outcome {
	size_t fresh;
	size_t supplied;
	size_t faults;
};

static size_t own_faults(void)
{
	struct rusage usage;

	ASSERT_EQ(0, getrusage(RUSAGE_THREAD, &usage));
	return (size_t)usage.ru_minflt;
}

static void grow_step(size_t block_size)
{
	for (size_t done = 0; done < STEP; done += block_size) {
		char *block = fallow_malloc(block_size);

		ASSERT_TRUE(block);
		memset(block, 1, block_size);
	}
}

/* Grows no faster than the pager keeps up. */
static struct outcome grow_behind_pager(void)
{
	const struct fallow_stats before = heap_stats();
	const size_t supplied = pace_supplied();
	struct outcome outcome = { 0 };

	while (outcome.fresh < GROWTH) {
		size_t faults = own_faults();

		grow_step(4 * KIB);
		outcome.faults += own_faults() - faults;
		outcome.fresh = heap_stats().fresh_bytes - before.fresh_bytes;
		heap_settle_pager();
	}
	outcome.supplied = pace_supplied() - supplied;
	return outcome;
}

static void expect_supplied(struct outcome outcome)
{
	EXPECT_GE(outcome.supplied, outcome.fresh / 10 * 9);
	/* A sanitizer's shadow memory takes faults of its own. */
#ifndef __SANITIZE_THREAD__
	EXPECT_LE(outcome.faults, outcome.fresh / geometry_page() / 10);
#endif
}

TEST_F(growth, pager_supplies_nine_tenths_in_the_way_of_its_mode)
{
	const unsigned long long failures = process_huge_page_failures();
	struct mode_outlook outlook;
	struct outcome outcome;
	struct fallow_stats stats;

	pace_start();
	outcome = grow_behind_pager();
	expect_supplied(outcome);
	stats = heap_stats();
	outlook = fallow_pager_probe();
	if (modes_expected() != FALLOW_PAGER_FAULTS)
		EXPECT_EQ(0, stats.pager_faults);
	if (modes_expected() == FALLOW_PAGER_THREAD)
		EXPECT_EQ(0, stats.pager_moved_bytes + stats.pager_copied_bytes);
	else if (!modes_moves_permitted() || !outlook.huge_page_size)
		EXPECT_GE(stats.pager_copied_bytes, outcome.fresh / 2);
	else if (process_huge_page_failures() == failures)
		EXPECT_GE(stats.pager_moved_bytes, outcome.fresh / 2);
	else
		EXPECT_GE(stats.pager_moved_bytes + stats.pager_copied_bytes, outcome.fresh / 2);
}

/* Without huge pages, every page that the pager missed would be a fault of the program's. */
TEST_F_WITH(growth, small_pages_are_supplied_too, .env = { "FALLOW_HUGE_PAGES=off" })
{
	pace_start();
	expect_supplied(grow_behind_pager());
	EXPECT_EQ(0, heap_stats().pager_moved_bytes);
}

TEST_F(growth, pages_are_supplied_when_they_cannot_be_moved)
{
	struct outcome outcome;

	fallow_inject(INJECT_UFFD_MOVE, 1, EBUSY);
	pace_start();
	outcome = grow_behind_pager();
	expect_supplied(outcome);
	if (modes_expected() != FALLOW_PAGER_THREAD)
		EXPECT_GE(heap_stats().pager_copied_bytes, outcome.fresh / 10 * 9);
}

TEST_F(growth, pager_stands_aside_on_one_cpu)
{
	process_run_only_on(0, sched_getcpu());
	heap_start_pager();
	heap_release(heap_grow(GROWTH, 0));
	EXPECT_TRUE(EVENTUALLY((grow_step(4 * KIB), heap_stats().pager_yields)));
	EXPECT_EQ(0, heap_stats().pager_populated_bytes);
}

/* The other tests forbid it to stand aside, and so do not show that it ever judges a core free. */
TEST(core_that_the_program_is_not_on_counts_as_free)
{
	struct load load;

	load_init(&load, TARGET_ANYWHERE);
	load.cpus = 2;
	load_note_program_on(&load, CPU_SETSIZE);
	for (int look = 0; look < 10; look++)
		EXPECT_TRUE(load_core_is_free(&load));
	EXPECT_EQ(0, heap_stats().pager_yields);
}

static bool may_run_on(pid_t thread, const cpu_set_t *cpus)
{
	cpu_set_t allowed;

	ASSERT_EQ(0, sched_getaffinity(thread, sizeof(allowed), &allowed));
	return CPU_EQUAL(&allowed, cpus);
}

TEST_F(growth, pager_keeps_its_cpus_while_the_program_chases_it)
{
	pid_t helpers[PROCESS_HELPERS_MAX];
	cpu_set_t all;

	ASSERT_EQ(0, sched_getaffinity(0, sizeof(all), &all));
	heap_start_pager();
	for (int cpu = 0, visited = 0; cpu < CPU_SETSIZE && visited < 4; cpu++) {
		if (!CPU_ISSET(cpu, &all))
			continue;
		process_run_only_on(0, cpu);
		heap_verify(heap_grow(HEAP_PAGER_GROWTH, 4 * KIB));
		visited++;
	}
	for (size_t i = process_helpers(helpers); i--;)
		EXPECT_TRUE(EVENTUALLY(may_run_on(helpers[i], &all)));
}

TEST_F(growth, middling_blocks_come_from_the_pager_once_they_prove_dense)
{
	size_t enough;

	pace_start();
	enough = pace_supplied() + 8 * geometry_unit();
	EXPECT_TRUE(EVENTUALLY((grow_step(STEP), pace_supplied() >= enough)));
}

TEST_F(growth, barely_touched_middling_blocks_stay_barely_resident)
{
	size_t resident = 0;

	heap_start_pager();
	for (int count = 0; count < 1000; count++) {
		char *stack = fallow_malloc(STEP);

		ASSERT_TRUE(stack);
		stack[STEP - 1] = 1;
		resident += process_resident_in(stack, STEP);
	}
	EXPECT_LE(resident, 1000 * (geometry_page() + STEP / 16));
}

static bool grow_buffers_and_see_supply(void)
{
	const size_t before = pace_supplied();

	for (int i = 0; i < 16; i++) {
		heap_grow(geometry_unit() / 2, 16 * KIB);
		heap_settle_pager();
	}
	return pace_supplied() >= before + 4 * geometry_unit();
}

TEST_F(growth, buffers_that_are_filled_earn_pages_ahead)
{
	pace_start();
	EXPECT_TRUE(grow_buffers_and_see_supply() || grow_buffers_and_see_supply());
}

TEST_HARNESS_MAIN
