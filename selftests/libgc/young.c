/* SPDX-License-Identifier: MIT */
/* Young collections find what old objects were given, however it got there. */
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "selftests/harness/filter.h"
#include "selftests/libgc/support/watch.h"

#include <gc/gc_typed.h>

#define SORTS 5
#define EACH (CROWD / SORTS)

/* Each leads to a word of an old object. */
static void **slots[CROWD];
static void *ballast;

static bool kernel_tracks_writes(void)
{
	struct utsname kernel;

	ASSERT_EQ(0, uname(&kernel));
	return strverscmp(kernel.release, "6.7") >= 0;
}

static void **old_slot(size_t sort)
{
	const GC_word first = 1;

	switch (sort) {
	case 0:
		return GC_malloc(24);
	case 1:
		return (void **)GC_malloc(30000) + 3000;
	case 2:
		return (void **)GC_malloc(300 * KIB) + 35000;
	case 3:
		return GC_malloc_uncollectable(24);
	default:
		return GC_malloc_explicitly_typed(24, GC_make_descriptor(&first, 1));
	}
}

static void churn_through(size_t collections)
{
	for (const GC_word end = GC_get_gc_no() + collections; GC_get_gc_no() < end;)
		watch_churn(16 * KIB);
}

static uint64_t young_collections(void)
{
	return heap_stats().young_collections;
}

FIXTURE(young){};
FIXTURE_VARIANT(young){};
FIXTURE_VARIANT_ADD_WITH(young, root, .user = USER_ROOT, .env = { "FALLOW_STRESS=3000" }){};
FIXTURE_VARIANT_ADD_WITH(young, user, .user = USER_ORDINARY, .env = { "FALLOW_STRESS=3000" }){};

FIXTURE_SETUP(young)
{
	for (size_t i = 0; i < CROWD; i++)
		slots[i] = old_slot(i / EACH);
	churn_through(2);
}

static void expect_stores_found(void)
{
	for (size_t i = 0; i < CROWD; i++)
		watch_fill(slots[i], 1);
	watch_wipe_stack();
	churn_through(3);
	EXPECT_GE(watch_count(), CROWD);
	EXPECT_LE(watch_survivors(), CROWD + STRAYS);
	for (size_t i = 0; i < CROWD; i++)
		EXPECT_EQ(*slots[i], GC_base(*slots[i]));
}

TEST_F(young, store_is_found_in_every_sort_of_old_object)
{
	expect_stores_found();
	expect_stores_found();
	EXPECT_EQ(kernel_tracks_writes(), young_collections() > 0);
}

TEST_F(young, read_into_an_old_object_succeeds_and_is_found)
{
	int ends[2];

	ASSERT_EQ(0, pipe2(ends, O_CLOEXEC));
	for (size_t i = 0; i < CROWD; i++) {
		void *object = watch_new(24);

		ASSERT_EQ(sizeof(object), write(ends[1], &object, sizeof(object)));
		ASSERT_EQ(sizeof(object), read(ends[0], slots[i], sizeof(object)));
		GC_reachable_here(object);
	}
	churn_through(3);
	EXPECT_EQ(CROWD, watch_count());
}

TEST_F(young, host_may_close_every_descriptor)
{
	for (size_t i = 0; i < CROWD; i++)
		watch_fill(slots[i], 1);
	closefrom(STDERR_FILENO + 1);
	churn_through(3);
	EXPECT_EQ(CROWD, watch_count());
	expect_stores_found();
}

TEST_F(young, child_and_parent_each_find_their_own_stores)
{
	EXPECT_EQ(0, spawn_fork(expect_stores_found));
	expect_stores_found();
}

TEST_WITH(without_tracking_every_collection_is_full, .before_exec = filter_like_docker,
	  .env = { "FALLOW_STRESS=3000", "FALLOW_TRACKING=on" })
{
	for (size_t i = 0; i < CROWD; i++)
		slots[i] = old_slot(i / EACH);
	expect_stores_found();
	EXPECT_EQ(0, young_collections());
}

static void keep_ballast(void)
{
	for (size_t i = 0; i < 2 * MIB; i++) {
		void **cell = GC_malloc(sizeof(void *));

		*cell = ballast;
		ballast = cell;
	}
}

TEST(garbage_beside_a_large_quiet_heap_is_collected_young)
{
	if (!kernel_tracks_writes())
		SKIP("the kernel does not track writes");
	keep_ballast();
	churn_through(6);
	EXPECT_GT(young_collections(), 0);
}

TEST_WITH(young_collections_can_be_refused, .env = { "GC_DISABLE_INCREMENTAL=1" })
{
	keep_ballast();
	churn_through(6);
	EXPECT_EQ(0, young_collections());
}

TEST_HARNESS_MAIN
