// SPDX-License-Identifier: MIT
/*
 * A page that the kernel holds stays the program's page. A pipe holds one that is spliced into it, and shows
 * whether it has been swapped for a copy: then the pipe misses what the program writes later.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <fallow/privilege.h>

#include "base/kernel/geometry.h"
#include "base/kernel/inject.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/filter.h"

enum pages {
	PAGES_SMALL,
	PAGES_HUGE,
	PAGES_NEVER_HUGE,
};

FIXTURE(held)
{
	char *block;
	size_t page;
	int ends[2];
};

FIXTURE_VARIANT(held)
{
	enum pages pages;
};

CHILL_ADD(held, small_pages, PAGES_SMALL, ON_DEMAND, "FALLOW_HUGE_PAGES=off");
CHILL_ADD(held, huge_pages, PAGES_HUGE, ON_DEMAND);
CHILL_ADD(held, huge_pages_disabled, PAGES_NEVER_HUGE, ON_DEMAND);

static void disable_huge_pages(void)
{
	if (prctl(PR_GET_SECCOMP))
		SKIP("under a filter, cold pages need huge pages to be allowed");
	if (syscall(SYS_get_mempolicy, NULL, NULL, 0, NULL, 0))
		SKIP("the kernel cannot migrate pages: %m");
	ASSERT_EQ(0, prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
}

FIXTURE_SETUP(held)
{
	if (variant->pages == PAGES_NEVER_HUGE)
		disable_huge_pages();
	chill_start();
	self->page = process_page_size();
	self->block = chill_warm_block(1);
	heap_settle_pager();
	if (variant->pages == PAGES_HUGE)
		chill_collapse(self->block);
	ASSERT_EQ(0, pipe(self->ends));
}

static void hold(const FIXTURE_DATA(held) * self, char *page)
{
	ASSERT_EQ(1, vmsplice(self->ends[1], &(struct iovec){ page, 1 }, 1, 0));
}

/* Ends the hold. */
static void expect_same_page(const FIXTURE_DATA(held) * self, char *page)
{
	const char before = *page;
	char seen;

	*(volatile char *)page = (char)~before;
	ASSERT_EQ(1, read(self->ends[0], &seen, 1));
	EXPECT_EQ((char)~before, seen);
	*page = before;
}

TEST_F(held, page_stays_through_a_trim_and_goes_once_released)
{
	const size_t unit = size_min(geometry_unit(), CHILL_SIZE);
	const size_t places[] = { 0, 37 * self->page, unit / 2 - self->page, unit / 2,
				  unit - self->page };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char *const page = self->block + places[i];

		hold(self, page);
		chill_trim();
		EXPECT_EQ(self->page, process_resident_in(page, self->page));
		if (unit < CHILL_SIZE)
			chill_all_but(0, self->block + unit, CHILL_SIZE - unit);
		expect_same_page(self, page);
		chill(self->block);
		ASSERT_TRUE(pattern_holds(self->block, CHILL_SIZE, 1));
		if (variant->pages == PAGES_HUGE)
			chill_collapse(self->block);
	}
}

TEST_F(held, page_beyond_holes_and_blank_pages_stays)
{
	char *const page = self->block + 100 * self->page;

	memset(self->block + 3 * self->page, 0, 2 * self->page);
	hold(self, page);
	ASSERT_EQ(0, madvise(self->block + 20 * self->page, 30 * self->page, MADV_DONTNEED));
	EXPECT_TRUE(pattern_is_zero(self->block + 25 * self->page, self->page));
	chill_trim();
	expect_same_page(self, page);
}

TEST_F(held, page_among_cold_ones_stays)
{
	char *const page = self->block + 21 * self->page;

	chill(self->block);
	hold(self, page);
	chill_trim();
	expect_same_page(self, page);
	EXPECT_TRUE(pattern_holds(self->block, CHILL_SIZE, 1));
}

/* The page is held from its first touch. Two later blocks go cold, so the cold service has been round meanwhile. */
static void expect_page_to_outlast_the_delay(int advice)
{
	FIXTURE_DATA(held) held = { .page = process_page_size() };

	chill_start();
	ASSERT_EQ(0, pipe(held.ends));
	held.block = fallow_aligned_alloc(CHILL_SIZE, CHILL_SIZE);
	ASSERT_NE(NULL, held.block);
	(void)madvise(held.block, CHILL_SIZE, advice);
	*(volatile char *)held.block = 1;
	hold(&held, held.block);
	pattern_fill(held.block, CHILL_SIZE, 1);
	for (int round = 0; round < 2; round++) {
		const size_t size = size_max(CHILL_SIZE, geometry_unit());
		char *const other = fallow_aligned_alloc(size, size);
		char *last;
		uint64_t evicted;

		ASSERT_NE(NULL, other);
		pattern_fill(other, CHILL_SIZE, 2);
		last = other + CHILL_SIZE - held.page;
		evicted = heap_stats().cold_evicted_bytes;
		*(volatile char *)last = 1;
		ASSERT_TRUE(EVENTUALLY(!process_resident_in(last, held.page) &&
				       heap_stats().cold_evicted_bytes > evicted));
	}
	expect_same_page(&held, held.block);
}

TEST_WITH(small_page_outlasts_the_delay, CHILL_OPTIONS("FALLOW_COLD=5ms"), .timeout = 120)
{
	expect_page_to_outlast_the_delay(MADV_NOHUGEPAGE);
}

TEST_WITH(huge_page_outlasts_the_delay, CHILL_OPTIONS("FALLOW_COLD=5ms"), .timeout = 120)
{
	expect_page_to_outlast_the_delay(MADV_HUGEPAGE);
}

/* The cold service has to copy a page that it cannot move back. */
TEST_F(held, page_is_not_copied_for_want_of_a_move)
{
	hold(self, self->block);
	fallow_inject(INJECT_UFFD_MOVE, 3, ENOMEM);
	for (int round = 0; round < 5; round++) {
		ASSERT_TRUE(pattern_holds(self->block, CHILL_SIZE, 1));
		chill_trim();
		EXPECT_EQ(self->page, process_resident_in(self->block, self->page));
	}
	EXPECT_LT(0, fallow_injected(INJECT_UFFD_MOVE));
	expect_same_page(self, self->block);
}

TEST_F_TIMEOUT(held, locking_that_races_with_probes_keeps_the_page, 120)
{
	const pthread_t trimmer = chill_start_trimming();
	char *const page = self->block + 5 * self->page;
	const uint64_t goal = heap_stats().cold_probed_bytes + 16 * CHILL_SIZE;
	uint64_t random = 0;

	for (int round = 0; round < 2000 && heap_stats().cold_probed_bytes < goal; round++) {
		hold(self, page);
		usleep((useconds_t)(pattern_random(&random) % 1000));
		ASSERT_EQ(0, mlock(page, self->page));
		expect_same_page(self, page);
		ASSERT_EQ(0, munlock(page, self->page));
	}
	chill_stop_trimming(trimmer);
}

#define DISCARDERS 4

static _Atomic bool is_discarding, is_over;

static void *discard_on_demand(void *page)
{
	while (!is_over) {
		if (is_discarding)
			ASSERT_EQ(0, madvise(page, process_page_size(), MADV_DONTNEED));
		else
			usleep(200);
	}
	return NULL;
}

/* No page can be moved while any discard is being announced, and these overlap. */
TEST_F_TIMEOUT(held, discards_that_race_with_probes_keep_the_page, 120)
{
	const size_t size = size_max(CHILL_SIZE, geometry_unit());
	char *const other = fallow_aligned_alloc(size, size), *const page =
								      self->block + 5 * self->page;
	pthread_t discarders[DISCARDERS], trimmer;
	uint64_t random = 0;

	ASSERT_NE(NULL, other);
	pattern_fill(other, CHILL_SIZE, 2);
	chill(other);
	for (size_t i = 0; i < DISCARDERS; i++)
		discarders[i] = process_start_thread(discard_on_demand, other + i * self->page);
	trimmer = chill_start_trimming();
	for (int round = 0; round < (harness_in_guest() ? 10 : 100); round++) {
		pattern_fill(self->block, MIB, 1);
		hold(self, page);
		usleep((useconds_t)(pattern_random(&random) % 8000));
		is_discarding = true;
		usleep(1000);
		expect_same_page(self, page);
		is_discarding = false;
	}
	is_over = true;
	chill_stop_trimming(trimmer);
	for (size_t i = 0; i < DISCARDERS; i++)
		process_join_thread(discarders[i]);
}

static void forbid_migrating(void)
{
	chill_before_exec();
	filter_call(SYS_mbind, FILTER_KILL, 0);
}

TEST_WITH(pages_stay_where_no_hold_can_be_seen, .env = { ON_DEMAND }, .user = USER_ROOT,
	  .before_exec = forbid_migrating)
{
	char *block;

	chill_start();
	block = chill_block(1);
	ASSERT_EQ(0, prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	ASSERT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
	chill_trim();
	EXPECT_EQ(CHILL_SIZE, process_resident_in(block, CHILL_SIZE));
}

static bool has_warned(void)
{
	char output[4096];

	process_read_file("/proc/self/fd/2", output, sizeof(output));
	return strstr(output, "no page goes cold");
}

static long do_nothing(void *unused HARNESS_UNUSED)
{
	return 0;
}

TEST_WITH(one_warning_says_that_no_page_goes_cold, .env = { ON_DEMAND }, .user = USER_ROOT,
	  .before_exec = forbid_migrating,
	  .message = "fallow: FALLOW_COLD: no page goes cold *allow this process huge pages")
{
	char *block;

	chill_start();
	block = chill_block(1);
	EXPECT_FALSE(has_warned());
	ASSERT_EQ(0, prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	ASSERT_TRUE(pattern_holds(block, CHILL_SIZE, 1));
	chill_trim();
	ASSERT_TRUE(EVENTUALLY(has_warned()));

	/* The threads come back and leave again, and so have had their chance to repeat it. */
	fallow_call_without_threads(FALLOW_CHANGE_PRIVILEGES, do_nothing, NULL);
	chill_start();
	fallow_call_without_threads(FALLOW_CHANGE_PRIVILEGES, do_nothing, NULL);
}

TEST_HARNESS_MAIN
