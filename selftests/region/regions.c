/* SPDX-License-Identifier: MIT */
/* Allocating, finding, resizing and returning regions. */
#include <numaif.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/kernel/geometry.h"
#include "base/threads/fork.h"
#include "region/pool.h"
#include "region/purge.h"
#include "region/reclaim.h"
#include "region/region.h"
#include "region/relocate.h"
#include "region/reservation.h"
#include "region/survey.h"
#include "selftests/harness/harness.h"
#include "selftests/harness/pattern.h"
#include "selftests/harness/process.h"
#include "selftests/harness/spawn.h"

#define TAG REGION_TAG_FIRST_OWNED

static struct region *allocate_as(size_t size, enum region_space space, enum region_use use)
{
	const struct region_request request = {
		.size = size,
		.space = space,
		.use = use,
		.tag = TAG,
	};
	struct region *region = region_allocate(&request);

	ASSERT_TRUE(region);
	return region;
}

static struct region *allocate(size_t size)
{
	return allocate_as(size, REGION_SPACE_MALLOC, REGION_USE_SPARSE);
}

static void occupy(char *address)
{
	ASSERT_EQ(address, mmap(address, geometry_page(), PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0));
	pattern_fill(address, geometry_page(), 9);
}

TEST(indexed_region_is_found_from_any_address_with_its_space_and_node)
{
	const struct region_request request = {
		.size = 256 * KIB,
		.alignment = 256 * KIB,
		.space = REGION_SPACE_METADATA,
		.target = target_intern(MPOL_PREFERRED, 3, &(struct nodes){ { 1 << 3 } }),
		.tag = TAG,
		.indexed = true,
	};
	struct region *region;

	allocate(1);
	region = region_allocate(&request);
	ASSERT_TRUE(region);
	EXPECT_EQ(0, (uintptr_t)region->span.start % request.alignment);
	EXPECT_EQ(REGION_SPACE_METADATA, region->space);
	EXPECT_EQ(3, region->node);
	EXPECT_EQ(request.size, survey_usage().by_space[REGION_SPACE_METADATA]);
	for (char *at = region->span.start; at < span_end(region->span); at += 1001)
		ASSERT_EQ(region, reservation_region(reservation_of(at), at));
	EXPECT_NULL(reservation_of(&request));
	survey_check();
}

TEST(freed_neighbours_merge_and_are_reused_before_fresh_pages)
{
	struct region *first = allocate(128 * KIB), *second = allocate(128 * KIB);
	struct region *third = allocate(128 * KIB);
	char *start = first->span.start;

	EXPECT_TRUE(first->zeroed);
	region_free(first);
	region_free(third);
	region_free(second);
	first = allocate(384 * KIB);
	EXPECT_EQ(start, first->span.start);
	EXPECT_FALSE(first->zeroed);
	survey_check();
}

TEST(region_grows_in_place_until_another_is_in_the_way)
{
	struct region *region = allocate(64 * KIB);

	EXPECT_TRUE(region_resize(region, 100 * MIB, TAG));
	EXPECT_TRUE(region_resize(region, 64 * KIB, TAG));
	ASSERT_EQ(span_end(region->span), allocate(64 * KIB)->span.start);
	EXPECT_FALSE(region_resize(region, 128 * KIB, TAG));
	EXPECT_EQ(64 * KIB, region->span.size);
	survey_check();
}

TEST(region_that_has_shrunk_keeps_its_descriptor_beside_a_new_neighbour)
{
	struct region *first = allocate(MIB), *second;
	char *const start = first->span.start;

	ASSERT_TRUE(region_resize(first, 1, TAG));
	survey_check();
	second = allocate(512 * KIB);
	ASSERT_EQ(start + geometry_page(), second->span.start);
	EXPECT_EQ(start, first->span.start);
	EXPECT_EQ(first, reservation_region(reservation_of(start), start));
	region_free(first);
	EXPECT_EQ(second, reservation_region(reservation_of(start), start + geometry_page()));
	survey_check();
	region_free(second);
	EXPECT_EQ(start, allocate(MIB)->span.start);
	survey_check();
}

static struct region *slide(struct region *region, size_t size, uint8_t tag, bool has_trailer)
{
	return relocate_slide(
		&(struct relocation){ region, size, tag, has_trailer, TAINT_UNKNOWN });
}

TEST(region_slides_into_the_gap_before_it_with_its_contents)
{
	struct region *gap = allocate(128 * KIB), *region = allocate(256 * KIB);
	char *const start = gap->span.start;

	allocate(128 * KIB);
	pattern_fill(region->span.start, 256 * KIB, 5);
	EXPECT_NULL(slide(region, 320 * KIB, TAG, false));
	region_free(gap);
	EXPECT_NULL(slide(region, 448 * KIB, TAG, false));
	region = slide(region, 320 * KIB, TAG, false);
	if (!region)
		FAIL("it has not slid");
	EXPECT_EQ(start, region->span.start);
	EXPECT_EQ(320 * KIB, region->span.size);
	EXPECT_TRUE(pattern_holds(start, 256 * KIB, 5));
	EXPECT_EQ(448 * KIB, survey_usage().by_space[REGION_SPACE_MALLOC]);
	survey_check();
}

TEST(short_gaps_go_back_once_they_carry_the_heap_past_its_peak)
{
	struct region *gaps[256];

	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
		gaps[i] = allocate(64 * KIB);
		allocate(64 * KIB);
	}
	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++)
		region_free(gaps[i]);
	ASSERT_EQ(16 * MIB, survey_usage().idle);
	for (size_t i = 0; i < 16; i++)
		allocate(MIB);
	EXPECT_GE(5 * MIB, survey_usage().idle);
	survey_check();
}

static struct region *allocate_dense(size_t size)
{
	return allocate_as(size, REGION_SPACE_METADATA, REGION_USE_DENSE);
}

TEST(what_was_freed_just_before_the_prefault_window_leads_into_it)
{
	const size_t step = geometry_unit() / 8;
	struct region *last;
	char *start;

	/* This ends one step into a unit of the prefault window. */
	for (size_t i = 0; i < 16; i++)
		allocate_dense(step);
	last = allocate_dense(step);
	start = last->span.start;
	region_free(last);
	last = allocate_dense(2 * step);
	EXPECT_EQ(start, last->span.start);
	EXPECT_FALSE(last->zeroed);
	survey_check();
}

TEST(trimming_a_large_region_gives_back_pages_and_address_space)
{
	struct region *region = allocate(256 * MIB);
	struct span span = region->span;

	memset(span.start, 1, MIB);
	region_free(region);
	EXPECT_EQ(256 * MIB, survey_usage().idle);
	purge_trim();
	EXPECT_EQ(0, survey_usage().idle);
	EXPECT_EQ(0, survey_usage().reserved);
	region = allocate(MIB);
	EXPECT_EQ(span.start, region->span.start);
	EXPECT_TRUE(region->zeroed && pattern_is_zero(span.start, MIB));
	survey_check();
}

TEST(dirty_pages_that_fit_nothing_make_way_for_fresh_ones)
{
	struct region *small = allocate(128 * MIB);

	allocate(1);
	region_free(small);
	allocate(160 * MIB);
	EXPECT_LE(survey_usage().idle, 16 * MIB);
	survey_check();
}

TEST(hosts_mapping_in_the_path_of_growth_is_left_alone)
{
	char *obstacle = allocate(1)->span.start + 8 * geometry_unit();
	struct region *region;

	occupy(obstacle);
	region = allocate(16 * geometry_unit());
	EXPECT_FALSE(span_contains(region->span, obstacle));
	EXPECT_FALSE(survey_owns(obstacle));
	EXPECT_TRUE(pattern_holds(obstacle, geometry_page(), 9));
	survey_check();
}

TEST(hosts_mapping_in_a_hole_is_left_alone)
{
	struct region *region = allocate(256 * MIB);
	char *obstacle = region->span.start + 128 * MIB;

	region_free(region);
	purge_trim();
	EXPECT_TRUE(survey_owns(obstacle));
	occupy(obstacle);
	EXPECT_FALSE(survey_owns(obstacle));
	region = allocate(200 * MIB);
	EXPECT_FALSE(span_contains(region->span, obstacle));
	region_free(region);
	purge_trim();
	EXPECT_TRUE(pattern_holds(obstacle, geometry_page(), 9));
	survey_check();
}

TEST(raw_child_that_finds_the_pool_locked_keeps_its_regions_and_gets_more)
{
	struct region *kept = allocate(MIB);
	int status;
	pid_t child;

	pattern_fill(kept->span.start, MIB, 1);
	region_free(allocate(MIB));
	ASSERT_EQ(0, fork_arm());
	/* As if by another thread. */
	pool.lock.state = LOCK_HELD;
	child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
	if (!child) {
		fork_notice();
		EXPECT_NE(reservation_of(kept->span.start),
			  reservation_of(allocate(MIB)->span.start));
		EXPECT_TRUE(pattern_holds(kept->span.start, MIB, 1));
		region_free(kept);
		survey_check();
		_exit(0);
	}
	pool.lock.state = LOCK_FREE;
	ASSERT_EQ(child, waitpid(child, &status, 0));
	EXPECT_EQ(0, status);
}

TEST_WITH(check_notices_a_damaged_descriptor, .signal = SIGABRT,
	  .message = "fallow: heap corruption*")
{
	allocate(MIB)->span.size += geometry_page();
	survey_check();
}

static pthread_barrier_t holder_step;
static pid_t interrupting_child = -1;

static void *hold_pool(void *unused)
{
	lock_acquire(&pool.lock);
	pthread_barrier_wait(&holder_step);
	pthread_barrier_wait(&holder_step);
	lock_release(&pool.lock);
	return unused;
}

/* Does what a signal's handler might, at the moment when the pool's lock has been dropped. */
static void fork_while_another_holds_pool(struct span piece HARNESS_UNUSED)
{
	pthread_t holder;

	if (interrupting_child >= 0)
		return;
	ASSERT_EQ(0, pthread_barrier_init(&holder_step, NULL, 2));
	ASSERT_EQ(0, pthread_create(&holder, NULL, hold_pool, NULL));
	pthread_barrier_wait(&holder_step);
	interrupting_child = fork();
	ASSERT_LE(0, interrupting_child);
	if (!interrupting_child)
		return;
	pthread_barrier_wait(&holder_step);
	ASSERT_EQ(0, pthread_join(holder, NULL));
}

TEST(child_that_finishes_giving_pages_back_reuses_none_of_a_retired_reservation)
{
	static const struct reclaim_client client = { .forget = fork_while_another_holds_pool };
	struct region *const freed = allocate(64 * KIB);
	const struct reservation *const first = reservation_of(freed->span.start);

	region_free(freed);
	reclaim_register(region_space_of(FALLOW_SPACE_HUGE), &client);
	reclaim_dirty(SIZE_MAX, RECLAIM_ANY_PAGES);
	ASSERT_LE(0, interrupting_child);
	if (!interrupting_child)
		_exit(reservation_of(allocate(64 * KIB)->span.start) == first);
	EXPECT_EQ(0, spawn_wait(interrupting_child));
}

TEST_HARNESS_MAIN
