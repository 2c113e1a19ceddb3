// SPDX-License-Identifier: MIT
/* The host's threads are many, short, cramped or cancelled, and allocate as they die. */
#include <limits.h>
#include <stdlib.h>

#include "selftests/harness/heap.h"

/* The C library carves this out of every thread's stack, the pager's included. */
static _Thread_local volatile char large_storage[512 * KIB];

FIXTURE(threads){};
FIXTURE_MODES(threads);

static void *leave_one_block(void *unused HARNESS_UNUSED)
{
	struct chain *kept = NULL;

	heap_release(heap_grow(16 * KIB, 0));
	ASSERT_TRUE(heap_extend(&kept, 100));
	return kept;
}

static void run_short_threads(size_t count)
{
	pthread_t batch[8];

	for (size_t done = 0; done < count; done += ARRAY_SIZE(batch)) {
		for (size_t i = 0; i < ARRAY_SIZE(batch); i++)
			batch[i] = process_start_thread(leave_one_block, NULL);
		for (size_t i = 0; i < ARRAY_SIZE(batch); i++)
			heap_release(process_join_thread(batch[i]));
	}
}

TEST_F(threads, thousands_of_short_threads_leave_nothing_behind)
{
	struct chain *ballast = heap_start_pager();
	struct fallow_stats before;
	size_t mappings;

	run_short_threads(100);
	before = heap_stats();
	mappings = process_mappings();
	run_short_threads(2000);
	EXPECT_GE(before.live_bytes + 64 * KIB, heap_stats().live_bytes);
	EXPECT_GE(before.used_bytes + 16 * MIB, heap_stats().used_bytes);
	EXPECT_GE(mappings + 32, process_mappings());
	fallow_malloc_check();
	heap_release(ballast);
}

static pthread_key_t late_key;

/* Each round sets the key again, so the last runs after every other key's destructor. */
static void allocate_in_every_round(void *value)
{
	struct chain *chain = value;
	size_t round = chain->size - sizeof(*chain);

	heap_release(chain);
	heap_release(heap_grow(16 * KIB, 0));
	if (round + 1 < PTHREAD_DESTRUCTOR_ITERATIONS)
		EXPECT_EQ(0,
			  pthread_setspecific(late_key, heap_grow(1, sizeof(*chain) + round + 1)));
}

static void *set_late_key(void *value)
{
	EXPECT_EQ(0, pthread_setspecific(late_key, value));
	return NULL;
}

/* The thread itself never allocates, so its first call comes from a destructor. */
TEST_F(threads, late_destructors_may_allocate_and_leak_nothing)
{
	struct chain *ballast = heap_start_pager();
	struct fallow_stats before = heap_stats();

	ASSERT_EQ(0, pthread_key_create(&late_key, allocate_in_every_round));
	for (int i = 0; i < 500; i++)
		process_join_thread(
			process_start_thread(set_late_key, heap_grow(1, sizeof(*ballast))));
	EXPECT_GE(before.live_bytes + 64 * KIB, heap_stats().live_bytes);
	EXPECT_GE(before.used_bytes + 8 * MIB, heap_stats().used_bytes);
	fallow_malloc_check();
	heap_release(ballast);
}

static void allocate_only_in_the_last_round(void *value)
{
	uintptr_t round = (uintptr_t)value;

	if (round < PTHREAD_DESTRUCTOR_ITERATIONS)
		EXPECT_EQ(0, pthread_setspecific(late_key, (void *)(round + 1)));
	else
		heap_release(heap_grow(16 * KIB, 0));
}

/* No destructor of Fallow's can run after that call, and the next thread reuses the stack. */
TEST_F_WITH(threads, first_call_may_come_from_the_last_destructor,
	    .env = { "FALLOW_RETURN_AFTER=1ms" })
{
	struct chain *ballast = heap_start_pager();

	ASSERT_EQ(0, pthread_key_create(&late_key, allocate_only_in_the_last_round));
	for (int i = 0; i < 100; i++)
		process_join_thread(process_start_thread(set_late_key, (void *)1));
	fallow_trim();
	heap_exercise();
	heap_release(ballast);
}

static void *grow_and_exercise(void *unused)
{
	large_storage[0] = 1;
	heap_grow(HEAP_PAGER_GROWTH, 0);
	heap_exercise();
	return unused;
}

TEST_F(threads, smallest_stack_is_enough_to_start_the_pager)
{
	pthread_attr_t attributes;
	pthread_t thread;

	ASSERT_EQ(0, pthread_attr_init(&attributes));
	ASSERT_EQ(0, pthread_attr_setstacksize(&attributes,
					       sizeof(large_storage) + PTHREAD_STACK_MIN));
	ASSERT_EQ(0, pthread_create(&thread, &attributes, grow_and_exercise, NULL));
	process_join_thread(thread);
	heap_await_mode(modes_expected());
}

static void *work_while_cancelled(void *finished)
{
	ASSERT_EQ(0, pthread_cancel(pthread_self()));
	grow_and_exercise(NULL);
	fallow_trim();
	*(bool *)finished = true;
	pthread_testcancel();
	return NULL;
}

TEST_F(threads, no_call_is_a_cancellation_point)
{
	bool finished = false;

	EXPECT_EQ(PTHREAD_CANCELED,
		  process_join_thread(process_start_thread(work_while_cancelled, &finished)));
	EXPECT_TRUE(finished);
	heap_await_mode(modes_expected());
}

TEST_HARNESS_MAIN
