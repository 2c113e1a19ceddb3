// SPDX-License-Identifier: MIT
/* FALLOW_LIMIT is a hard cap, and all of it can be used. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/kernel/geometry.h"
#include "selftests/harness/heap.h"

#define LIMIT (32 * MIB)
#define LIMITED .env = { "FALLOW_LIMIT=32M" }

FIXTURE(limit)
{
	size_t limit;
};

FIXTURE_MODES(limit);

FIXTURE_SETUP(limit)
{
	self->limit = LIMIT;
}

FIXTURE_TEARDOWN(limit)
{
	EXPECT_GE(self->limit, heap_stats().peak_used_bytes);
	fallow_malloc_check();
}

static void *fill(void *size)
{
	struct chain *chain = NULL;

	errno = 0;
	for (size_t total = 0; heap_extend(&chain, (size_t)size); total += (size_t)size)
		ASSERT_GT(LIMIT, total);
	EXPECT_EQ(ENOMEM, errno);
	return chain;
}

/* What one size leaves in caches and empty slabs must not count against the next. */
TEST_F_WITH(limit, blocks_of_any_size_fill_it_in_turn, LIMITED)
{
	for (size_t size = 256; size <= 4 * MIB; size *= 128) {
		struct chain *chain = fill((void *)size);

		EXPECT_LE(LIMIT * 3 / 4, heap_stats().live_bytes);
		heap_release(chain);
	}
}

TEST_F_WITH(limit, every_call_is_refused_past_it, LIMITED)
{
	struct chain *small = heap_grow(1, 100);
	struct chain *large = heap_grow(1, 8 * MIB);

	EXPECT_NULL(fallow_malloc(LIMIT + 1));
	EXPECT_NULL(fallow_calloc(LIMIT, 1));
	EXPECT_NULL(fallow_aligned_alloc(MIB, LIMIT));
	EXPECT_NULL(fallow_realloc(small, LIMIT));
	errno = 0;
	EXPECT_NULL(fallow_realloc(large, LIMIT + 1));
	EXPECT_EQ(ENOMEM, errno);
	heap_release(small);
	heap_release(large);
}

/* Only a block of several units is remapped rather than copied. */
static void limit_to_16_units(void)
{
	char text[32];

	snprintf(text, sizeof(text), "%zu", 16 * geometry_unit());
	ASSERT_EQ(0, setenv("FALLOW_LIMIT", text, 1));
}

TEST_F_WITH(limit, large_realloc_needs_room_for_the_growth_only, .before_exec = limit_to_16_units)
{
	const size_t unit = geometry_unit();
	char *block = fallow_malloc(8 * unit);

	self->limit = 16 * unit;
	ASSERT_NE(NULL, block);
	pattern_fill(block, 16 * MIB, 1);
	/* Stands in the way of growth in place. */
	ASSERT_NE(NULL, fallow_malloc(2 * unit));
	block = fallow_realloc(block, 12 * unit);
	ASSERT_NE(NULL, block);
	EXPECT_TRUE(pattern_holds(block, 16 * MIB, 1));
}

TEST_F_WITH(limit, racing_threads_cannot_pass_it, LIMITED)
{
	struct chain *chains[4];
	pthread_t threads[ARRAY_SIZE(chains)];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = process_start_thread(fill, (void *)(KIB << 3 * i));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		chains[i] = process_join_thread(threads[i]);
	EXPECT_LE(LIMIT * 3 / 4, heap_stats().live_bytes);
	for (size_t i = 0; i < ARRAY_SIZE(chains); i++)
		heap_release(chains[i]);
}

TEST_HARNESS_MAIN
