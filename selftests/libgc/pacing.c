// SPDX-License-Identifier: MIT
/* Finalizers, links and large objects that die young do not grow the process. */
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "selftests/libgc/support/watch.h"

/* With a pause goal, the number of collections depends on how long each has taken. */
#define UNTIMED .env = { "FALLOW_PAUSE=off" }

static size_t waiting, most_waiting;

static void finalize(void *object, void *data)
{
	(void)object;
	(void)data;
	waiting--;
}

static void **new_finalizable(void *next)
{
	void **object = GC_malloc(56);

	ASSERT_NE(NULL, object);
	*object = next;
	GC_register_finalizer(object, finalize, NULL, NULL, NULL);
	most_waiting = size_max(most_waiting, ++waiting);
	return object;
}

static void drop_chains(size_t total, size_t length)
{
	for (size_t made = 0; made < total; made += length) {
		void *chain = NULL;

		for (size_t i = 0; i < length; i++)
			chain = new_finalizable(chain);
	}
}

TEST(short_chains_of_finalizers_do_not_grow_the_heap)
{
	drop_chains(1000000, 3);
	EXPECT_GE(3 * 5000, most_waiting);
	EXPECT_GE(4 * MIB, GC_get_obtained_from_os_bytes());
}

TEST(long_chains_of_finalizers_do_not_either)
{
	drop_chains(400000, 40);
	EXPECT_GE(40 * 4500, most_waiting);
}

static void *volatile large;

TEST(finalizers_do_not_wait_for_the_size_that_the_heap_once_had)
{
	GC_disable();
	watch_churn(30 * MIB);
	GC_enable();
	GC_gcollect();
	drop_chains(200000, 1);
	EXPECT_GE(5000, most_waiting);
}

TEST(weight_of_zero_leaves_finalizers_out_of_the_pace)
{
	GC_set_allocd_bytes_per_finalizer(0);
	drop_chains(200000, 1);
	EXPECT_LE(10000, most_waiting);
}

TEST_WITH(cycles_that_are_never_finalized_count_as_live, UNTIMED)
{
	for (size_t i = 0; i < 300000; i++) {
		void **object = new_finalizable(NULL);

		*object = object;
	}
	EXPECT_GE(40, GC_get_gc_no());
}

TEST_WITH(dead_chain_that_would_take_for_ever_counts_as_live, UNTIMED)
{
	GC_disable();
	drop_chains(200000, 200000);
	GC_enable();
	watch_churn(100 * MIB);
	EXPECT_GE(25, GC_get_gc_no());
}

static void *take_every_size(void *barrier)
{
	for (size_t size = 16; size <= 640; size += 16)
		GC_reachable_here(GC_malloc(size));
	pthread_barrier_wait(barrier);
	return NULL;
}

TEST(thread_that_allocates_little_of_many_sizes_takes_little)
{
	pthread_barrier_t barrier;
	pthread_t threads[100];

	pthread_barrier_init(&barrier, NULL, ARRAY_SIZE(threads));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_create(&threads[i], NULL, take_every_size, &barrier));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		ASSERT_EQ(0, pthread_join(threads[i], NULL));
	EXPECT_GE(ARRAY_SIZE(threads) * 32 * KIB, GC_get_total_bytes());
}

/* However slow the machine is, the sleeps are far longer than a collection. */
TEST(finalizers_that_come_slowly_do_not_wait_for_the_headroom)
{
	for (size_t i = 0; i < 2000; i++) {
		new_finalizable(NULL);
		usleep(500);
	}
	EXPECT_GE(1000, most_waiting);
}

TEST(garbage_that_awaits_its_finalizers_makes_room_under_a_limit)
{
	GC_set_max_heap_size(16 * MIB);
	for (size_t i = 0; i < 20; i++) {
		GC_disable();
		large = GC_malloc_atomic(10 * MIB);
		GC_enable();
		if (!large)
			large = GC_malloc_atomic(10 * MIB);
		ASSERT_NE(NULL, large);
		GC_register_finalizer(large, finalize, NULL, NULL, NULL);
		large = NULL;
		watch_wipe_stack();
	}
}

TEST(links_to_short_lived_objects_do_not_pile_up)
{
	const size_t count = 200000, before = process_resident();
	size_t most = 0;

	for (int round = 0; round < 5; round++) {
		void **table = GC_malloc_atomic(count * sizeof(*table));

		for (size_t i = 0; i < count; i++) {
			table[i] = GC_malloc_atomic(12);
			ASSERT_EQ(GC_SUCCESS,
				  GC_general_register_disappearing_link(&table[i], table[i]));
			if (i % 10000 == 0)
				most = size_max(most, process_resident());
		}
	}
	EXPECT_GE(before + 12 * MIB, most);
}

static long faults(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_minflt;
}

static void drop_large(size_t size, int count)
{
	for (int i = 0; i < count; i++) {
		large = GC_malloc(size);
		ASSERT_TRUE(large && pattern_is_zero(large, size));
		memset(large, 0xa5, size);
	}
}

/* No round of upkeep takes the pages meanwhile. */
TEST_WITH(large_objects_reuse_their_pages,
	  .env = { "FALLOW_HUGE_PAGES=off", "FALLOW_RETURN_AFTER=1000s" })
{
	for (size_t size = 4 * MIB + KIB; size < 50 * MIB; size *= 3) {
		const int count = 24;
		long before;

		drop_large(size, 8);
		before = faults();
		drop_large(size, count);
		EXPECT_GE(count * size / process_page_size() / 4, faults() - before);
	}
}

TEST_WITH(growing_objects_reuse_their_pages,
	  .env = { "FALLOW_HUGE_PAGES=off", "FALLOW_RETURN_AFTER=1000s" })
{
	const long before = faults();

	for (size_t size = MIB; size < 2 * MIB; size += KIB)
		drop_large(size, 1);
	EXPECT_GE(100 * MIB / process_page_size(), faults() - before);
}

TEST_WITH(objects_of_mixed_sizes_reuse_their_pages,
	  .env = { "FALLOW_HUGE_PAGES=off", "FALLOW_RETURN_AFTER=1000s" })
{
	static void *volatile recent[3];
	const long before = faults();
	uint64_t random = 1;

	for (size_t i = 0; i < 600; i++) {
		const size_t size = MIB + pattern_random(&random) % (7 * MIB);

		recent[i % ARRAY_SIZE(recent)] = memset(GC_malloc_atomic(size), 1, size);
	}
	EXPECT_GE(300 * MIB / process_page_size(), faults() - before);
}

TEST(large_objects_that_are_barely_used_stay_so)
{
	for (int i = 0; i < 50; i++) {
		large = GC_malloc(64 * MIB);
		*(char *)large = 1;
	}
	EXPECT_GE(32 * MIB, process_resident());
}

TEST_HARNESS_MAIN
