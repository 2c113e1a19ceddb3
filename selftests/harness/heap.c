// SPDX-License-Identifier: MIT
/* Workloads that check their own memory. */
#include "selftests/harness/heap.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "selftests/harness/internal.h"

#define CALL(name) (harness_preload ? (name) : fallow_##name)

static pthread_t churners[2];
static atomic_bool churning;
static atomic_uint churn_seed;

struct fallow_stats heap_stats(void)
{
	struct fallow_stats stats = { .size = sizeof(stats) };

	ASSERT_EQ(0, fallow_stats_read(&stats));
	return stats;
}

uint64_t heap_live_at_start;

#ifndef __GLIBC__
HARNESS_AT_START(note_live_bytes)
{
	heap_live_at_start = heap_stats().live_bytes;
}
#endif

bool heap_extend(struct chain **chain, size_t size)
{
	struct chain *link = CALL(malloc)(size);

	if (!link)
		return false;
	*link = (struct chain){ *chain, size };
	pattern_fill(link + 1, size - sizeof(*link), (uintptr_t)link);
	*chain = link;
	return true;
}

struct chain *heap_grow(size_t bytes, size_t size)
{
	struct chain *chain = NULL;
	uint64_t state = bytes;

	for (size_t total = 0; total < bytes; total += chain->size) {
		if (!heap_extend(&chain, size ? size : 16 + pattern_random(&state) % 2048))
			FAIL("out of memory after %zu of %zu bytes", total, bytes);
	}
	return chain;
}

static void verify_link(const struct chain *link)
{
	ASSERT_LE(sizeof(*link), link->size);
	ASSERT_TRUE(pattern_holds(link + 1, link->size - sizeof(*link), (uintptr_t)link));
}

void heap_verify(const struct chain *chain)
{
	for (; chain; chain = chain->next)
		verify_link(chain);
}

void heap_release(struct chain *chain)
{
	while (chain) {
		struct chain *next = chain->next;

		verify_link(chain);
		CALL(free)(chain);
		chain = next;
	}
}

void heap_await_mode(enum fallow_pager_mode mode)
{
	if (!EVENTUALLY(heap_stats().pager_mode == mode))
		FAIL("the mode is %s (%s), not %s", fallow_pager_mode_name(heap_stats().pager_mode),
		     heap_stats().pager_reason, fallow_pager_mode_name(mode));
	/* The cold service needs no pager. */
	if (mode == FALLOW_PAGER_OFF && !getenv("FALLOW_COLD"))
		ASSERT_TRUE(EVENTUALLY(process_helpers(NULL) == 0));
}

struct chain *heap_start_pager(void)
{
	struct chain *chain = heap_grow(HEAP_PAGER_GROWTH, 0);

	/* Also shows that the blocks came from Fallow. */
	ASSERT_LE(HEAP_PAGER_GROWTH, heap_stats().used_bytes);
	heap_await_mode(modes_expected());
	if (modes_expected() != FALLOW_PAGER_OFF)
		ASSERT_TRUE(EVENTUALLY(process_helpers(NULL) > 0));
	return chain;
}

static void exercise_realloc(void)
{
	char *block = NULL;
	size_t filled = 0;

	for (size_t size = 3; size <= 12 * MIB; size *= 4) {
		block = CALL(realloc)(block, size);
		ASSERT_NE(NULL, block);
		ASSERT_TRUE(pattern_holds(block, filled, filled));
		filled = size;
		pattern_fill(block, filled, filled);
	}
	CALL(free)(block);
}

void heap_exercise(void)
{
	struct chain *small = heap_grow(10 * MIB, 0);
	struct chain *medium = heap_grow(2 * MIB, 300 * KIB);
	struct chain *large = heap_grow(6 * MIB, 6 * MIB);
	char *zeros;

	exercise_realloc();
	heap_release(large);
	zeros = CALL(calloc)(5, MIB);
	ASSERT_NE(NULL, zeros);
	ASSERT_TRUE(pattern_is_zero(zeros, 5 * MIB));
	CALL(free)(zeros);
	heap_release(medium);
	heap_release(small);
	fallow_malloc_check();
}

void heap_churn(uint64_t seed, unsigned int rounds)
{
	struct chain *slots[64] = { NULL };

	while (rounds--) {
		struct chain **slot = &slots[pattern_random(&seed) % ARRAY_SIZE(slots)];
		size_t most = pattern_random(&seed) % 512 ? (size_t)16 << rounds % 12 : 6 * MIB;

		heap_release(*slot);
		*slot = NULL;
		ASSERT_TRUE(heap_extend(slot, sizeof(**slot) + pattern_random(&seed) % most));
	}
	for (size_t i = 0; i < ARRAY_SIZE(slots); i++)
		heap_release(slots[i]);
}

static void *churn_until_stopped(void *unused)
{
	while (atomic_load(&churning))
		heap_churn(atomic_fetch_add(&churn_seed, 1), 500);
	return unused;
}

void heap_start_churning(void)
{
	unsigned int before = atomic_load(&churn_seed);

	atomic_store(&churning, true);
	for (size_t i = 0; i < ARRAY_SIZE(churners); i++)
		churners[i] = process_start_thread(churn_until_stopped, NULL);
	ASSERT_TRUE(EVENTUALLY(atomic_load(&churn_seed) - before >= ARRAY_SIZE(churners)));
}

void heap_stop_churning(void)
{
	atomic_store(&churning, false);
	for (size_t i = 0; i < ARRAY_SIZE(churners); i++)
		process_join_thread(churners[i]);
}

/* One that was awake may have started another. */
static bool helpers_sleep(void)
{
	pid_t ids[PROCESS_HELPERS_MAX];
	const size_t count = process_helpers(ids);

	for (size_t i = 0; i < count; i++) {
		if (!process_thread_sleeps(ids[i]))
			return false;
	}
	return process_helpers(NULL) == count;
}

void heap_settle_pager(void)
{
	/* A request waits for the pager's nap to end, which it has after this. */
	usleep(1000);
	ASSERT_TRUE(EVENTUALLY(helpers_sleep()));
}
