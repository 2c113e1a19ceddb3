// SPDX-License-Identifier: MIT
/* What is resident follows what the program uses, without waiting for a purge round. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/kernel/geometry.h"
#include "selftests/harness/heap.h"

#define BURST (6 * MIB)
#define BLOCKS_MAX (256 * KIB)

/* No purge round comes to the rescue. */
#define TEST_BUSY(name) TEST_F_WITH(footprint, name, .env = { "FALLOW_RETURN_AFTER=1000s" })

static char *blocks[BLOCKS_MAX];
static size_t resident_before;

FIXTURE(footprint){};
FIXTURE_MODES(footprint);

FIXTURE_SETUP(footprint)
{
	if (geometry_page() != 4 * KIB)
		SKIP("its sizes are for pages of 4 KiB");
	memset(blocks, 0, sizeof(blocks));
	resident_before = process_resident();
}

static size_t resident(void)
{
	return size_excess(process_resident(), resident_before);
}

static char *take(size_t size, size_t written)
{
	char *block = fallow_malloc(size);

	ASSERT_NE(NULL, block);
	return memset(block, 1, written);
}

static size_t take_all(size_t total, size_t size, size_t written)
{
	for (size_t i = 0; i < total / size; i++)
		blocks[i] = take(size, written);
	return total / size;
}

static void shuffle(size_t count)
{
	uint64_t state = count;

	for (size_t i = 0; i < count; i++) {
		char **other = &blocks[pattern_random(&state) % (i + 1)], *block = blocks[i];

		blocks[i] = *other;
		*other = block;
	}
}

static void free_all(size_t count)
{
	for (size_t i = 0; i < count; i++)
		fallow_free(blocks[i]);
}

static void expect_burst_to_return(size_t size, bool shuffled)
{
	const size_t count = take_all(BURST, size, size);

	EXPECT_EQ(0, process_resident_huge());
	if (shuffled)
		shuffle(count);
	free_all(count);
	EXPECT_GE(MIB, resident());
	EXPECT_EQ(1, process_threads());
	fallow_malloc_check();
}

TEST_F(footprint, small_heap_returns_small_blocks_freed_at_random)
{
	expect_burst_to_return(64, true);
}

TEST_F(footprint, small_heap_returns_blocks_of_two_pages)
{
	expect_burst_to_return(8 * KIB, false);
}

TEST_F(footprint, small_heap_returns_blocks_that_threads_cache)
{
	expect_burst_to_return(100 * KIB, true);
}

TEST_F(footprint, small_heap_returns_pages_between_blocks_that_stay)
{
	const size_t count = take_all(BURST, KIB, KIB);

	for (size_t i = 0; i < count; i += 64)
		blocks[i] = NULL;
	free_all(count);
	EXPECT_GE(BURST / 16 + MIB, resident());
}

static long faults_in_a_burst(size_t size)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	free_all(take_all(BURST / 2, size, 1));
	getrusage(RUSAGE_THREAD, &after);
	return after.ru_minflt - before.ru_minflt;
}

TEST_F(footprint, loop_in_a_small_heap_stops_faulting)
{
	EXPECT_LE(BURST / 2 / geometry_page(), faults_in_a_burst(4 * KIB));
	EXPECT_TRUE(EVENTUALLY(!faults_in_a_burst(4 * KIB) || !faults_in_a_burst(4 * KIB)));
}

static long faults_in_a_request(void)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	fallow_free(take(MIB, MIB));
	getrusage(RUSAGE_THREAD, &after);
	usleep(30000);
	return after.ru_minflt - before.ru_minflt;
}

TEST_F(footprint, slow_loop_keeps_its_one_buffer)
{
	long fewest = faults_in_a_request();

	for (int i = 0; i < 20 && fewest; i++)
		fewest = faults_in_a_request();
	EXPECT_EQ(0, fewest);
}

TEST_WITH(loop_without_a_thread_earns_only_so_much, .env = { "FALLOW_PAGER=off" })
{
	for (int i = 0; i < 5; i++)
		free_all(take_all(128 * MIB, 4 * KIB, 1));
	EXPECT_GE(48 * MIB + 2 * geometry_unit(), process_resident());
}

TEST_BUSY(block_that_ends_in_a_guard_grows_where_it_is)
{
	char *block = take(MIB, MIB);
	const size_t size = fallow_usable_size(block);

	ASSERT_EQ(0, mprotect(block + size - geometry_page(), geometry_page(), PROT_NONE));
	EXPECT_EQ(block, fallow_realloc(block, size + 1));
}

TEST_BUSY(barely_used_buffers_cost_a_page_each)
{
	const size_t count = take_all(512 * MIB, 32 * KIB, 16);

	EXPECT_GE(count * geometry_page() / 8 * 9 + 4 * MIB, resident());
}

TEST_BUSY(barely_used_long_buffers_cost_a_page_each)
{
	size_t count = 0;

	for (size_t size = 100 * KIB; size <= MIB; size += size / 2) {
		count += take_all(512 * MIB, size, 16);
		EXPECT_GE(count * geometry_page() / 8 * 9 + 4 * MIB, resident());
	}
	fallow_malloc_check();
}

TEST_BUSY(buffers_lose_their_huge_pages_when_they_stop_being_filled)
{
	const size_t filled = take_all(64 * MIB, 16 * KIB, 16 * KIB) * 16 * KIB;
	const size_t touched = take_all(512 * MIB, 16 * KIB, 16) * geometry_page();

	EXPECT_GE((filled + touched) / 6 * 7 + 4 * MIB, resident());
}

static void expect_calloc_to_touch_nothing(size_t size)
{
	const size_t count = take_all(48 * MIB, size, 1);

	free_all(count);
	for (size_t i = 0; i < 2 * count; i++) {
		blocks[i] = fallow_calloc(1, size);
		ASSERT_NE(NULL, blocks[i]);
	}
	EXPECT_GE(count * geometry_page() + 4 * MIB, resident());
	for (size_t i = 0; i < 2 * count; i++)
		ASSERT_TRUE(pattern_is_zero(blocks[i], size));
}

TEST_BUSY(calloc_leaves_the_untouched_pages_of_a_slab)
{
	expect_calloc_to_touch_nothing(32 * KIB);
}

TEST_BUSY(calloc_leaves_the_untouched_pages_of_a_region)
{
	expect_calloc_to_touch_nothing(3 * MIB);
}

/* One byte in each of a few pages, each at another place in its page. */
static void scatter(char *block, size_t size)
{
	for (size_t at = 1; at < size; at += size / 3 + 1001)
		block[at] = 1;
}

TEST_BUSY(calloc_clears_a_lone_byte_among_zeros)
{
	for (size_t size = 5000; size < 40 * MIB; size = size * 3 / 2) {
		for (int round = 0; round < 12; round++) {
			char *block = fallow_calloc(1, size);

			ASSERT_TRUE(block && pattern_is_zero(block, size));
			scatter(block, size);
			block[size - 1] = 1;
			fallow_free(block);
		}
	}
}

TEST_BUSY(realloc_copies_only_the_pages_that_were_written)
{
	static char expected[3 * MIB];

	for (size_t size = 24 * KIB; size <= sizeof(expected); size *= 2) {
		for (int i = 0; i < 16; i++) {
			char *block = fallow_calloc(1, size);

			ASSERT_NE(NULL, block);
			scatter(block, size);
			take(size, 1);
			block = fallow_realloc(block, 2 * size);
			scatter(expected, size);
			ASSERT_EQ(0, memcmp(expected, block, size));
			for (char *at = expected;
			     (at = memchr(at, 1, size - (size_t)(at - expected)));)
				*at = 0;
		}
	}
	EXPECT_GE(8 * MIB, resident());
}

TEST_BUSY(realloc_puts_zeros_over_what_was_in_the_new_place)
{
	for (size_t size = 5000; size < 8 * MIB; size = size * 3 / 2) {
		char *used = take(2 * size, 2 * size), *block = fallow_calloc(1, size);

		take(size, 1);
		fallow_free(used);
		block = fallow_realloc(block, 2 * size);
		ASSERT_TRUE(block && pattern_is_zero(block, size));
	}
}

TEST_BUSY(buffers_that_grow_side_by_side_waste_little)
{
	const size_t count = 64, step = 4 * KIB, most = MIB;

	for (size_t size = step; size <= most; size += step) {
		for (size_t i = 0; i < count; i++) {
			blocks[i] = fallow_realloc(blocks[i], size);
			ASSERT_NE(NULL, blocks[i]);
			pattern_fill(blocks[i] + size - step, step, size + i);
		}
	}
	EXPECT_GE(count * most / 8 * 11 + 4 * MIB, resident());
	for (size_t size = step; size <= most; size += step) {
		for (size_t i = 0; i < count; i++)
			ASSERT_TRUE(pattern_holds(blocks[i] + size - step, step, size + i));
	}
	fallow_malloc_check();
}

TEST_BUSY(sparse_slabs_are_purged_as_another_size_grows)
{
	const size_t phase = 48 * MIB;

	for (size_t size = 256; size <= 4 * KIB; size *= 2) {
		const size_t count = take_all(phase, size, size);

		EXPECT_GE(2 * phase, resident());
		/* One in each slab stays. */
		for (size_t i = 0; i < count; i += 64 * KIB / size)
			blocks[i] = NULL;
		free_all(count);
	}
	fallow_malloc_check();
}

TEST_BUSY(what_is_kept_is_bounded_by_what_is_live)
{
	free_all(take_all(256 * MIB, 2 * KIB, 2 * KIB));
	EXPECT_GE(80 * MIB, resident());
}

#define THREADS 500

static pthread_barrier_t barrier;

static void *use_every_size_and_wait(void *rounds)
{
	for (size_t size = 16; size <= 128 * KIB; size += size / 8 + 16) {
		for (size_t i = 0; i < *(const size_t *)rounds; i++)
			fallow_free(take(size, size_min(size, 8 * KIB)));
	}
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return NULL;
}

static size_t resident_with_threads(size_t rounds)
{
	pthread_t threads[THREADS];
	size_t bytes;

	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (size_t i = 0; i < THREADS; i++)
		threads[i] = process_start_thread(use_every_size_and_wait, &rounds);
	pthread_barrier_wait(&barrier);
	bytes = resident();
	fallow_malloc_check();
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < THREADS; i++)
		process_join_thread(threads[i]);
	return bytes;
}

TEST_BUSY(thread_that_allocates_little_costs_little)
{
	EXPECT_GE(THREADS * 24 * KIB + 8 * MIB, resident_with_threads(2));
}

TEST_BUSY(caches_of_busy_threads_share_one_budget)
{
	EXPECT_GE(THREADS * 48 * KIB + 48 * MIB, resident_with_threads(16));
}

TEST_HARNESS_MAIN
