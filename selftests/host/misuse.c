// SPDX-License-Identifier: MIT
/* The host frees twice, frees what is not a block, and asks for sizes that overflow. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "selftests/harness/heap.h"

#define SMALL 48
#define MEDIUM (100 * KIB)
#define LARGE (8 * MIB)

FIXTURE(misuse){};
FIXTURE_MODES(misuse);

FIXTURE_SETUP(misuse)
{
	heap_start_pager();
}

/* Hides the misuse from the compiler, which would warn of it or act on it. */
static void (*volatile release)(void *) = free;
static void *(*volatile resize)(void *, size_t) = realloc;

static void free_twice(size_t size)
{
	void *block = malloc(size);

	release(block);
	release(block);
}

static void free_inside(size_t size, size_t offset)
{
	char *block = malloc(size);

	release(block + offset);
}

TEST_F_ABORT(misuse, double_free_of_the_last_block_aborts, "double free")
{
	free_twice(SMALL);
}

TEST_F_ABORT(misuse, double_free_of_the_last_block_but_one_aborts, "double free")
{
	void *first = malloc(SMALL);
	void *second = malloc(SMALL);

	release(first);
	release(second);
	release(first);
}

TEST_F_ABORT(misuse, double_free_of_a_medium_block_aborts, "double free")
{
	free_twice(MEDIUM);
}

TEST_F_ABORT(misuse, double_free_of_a_large_block_aborts, "double free")
{
	free_twice(LARGE);
}

#if FALLOW_CHECKED
TEST_F_ABORT(misuse, double_free_long_after_the_first_aborts, "double free")
{
	void *blocks[4000];

	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
		blocks[i] = malloc(SMALL);
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i += 2)
		release(blocks[i]);
	release(blocks[100]);
}
#endif

TEST_F_ABORT(misuse, realloc_of_a_freed_large_block_aborts, "invalid pointer")
{
	void *block = malloc(LARGE);

	release(block);
	resize(block, 2 * LARGE);
}

TEST_F_ABORT(misuse, misaligned_free_aborts, "invalid pointer")
{
	free_inside(SMALL, 1);
}

TEST_F_ABORT(misuse, free_inside_a_small_block_aborts, "invalid pointer")
{
	free_inside(SMALL, 16);
}

TEST_F_ABORT(misuse, free_inside_a_medium_block_aborts, "invalid pointer")
{
	free_inside(MEDIUM, 4 * KIB);
}

TEST_F_ABORT(misuse, free_just_inside_a_large_block_aborts, "invalid pointer")
{
	free_inside(LARGE, 16);
}

TEST_F_ABORT(misuse, free_deep_inside_a_large_block_aborts, "invalid pointer")
{
	free_inside(LARGE, LARGE / 2);
}

TEST_F_ABORT(misuse, realloc_inside_a_block_aborts, "invalid pointer")
{
	char *block = malloc(SMALL);

	resize(block + 16, 2 * SMALL);
}

#define EXPECT_NO_MEMORY(call) (errno = 0, EXPECT_NULL(call), EXPECT_EQ(ENOMEM, errno))

TEST_F(misuse, overflowing_sizes_fail_cleanly)
{
	static const volatile size_t sizes[] = {
		SIZE_MAX,	    SIZE_MAX - 15,	     SIZE_MAX - 4 * KIB,
		SIZE_MAX - 2 * MIB, (size_t)PTRDIFF_MAX + 1, PTRDIFF_MAX,
		(size_t)1 << 60,
	};
	struct chain *blocks[] = { heap_grow(1, SMALL), heap_grow(1, LARGE) };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *untouched = &untouched;

		EXPECT_NO_MEMORY(malloc(sizes[i]));
		EXPECT_NO_MEMORY(calloc(1, sizes[i]));
		EXPECT_NO_MEMORY(calloc(sizes[i], 16));
		EXPECT_NO_MEMORY(calloc(sizes[i], sizes[i]));
		EXPECT_NO_MEMORY(valloc(sizes[i]));
		EXPECT_NO_MEMORY(pvalloc(sizes[i]));
		EXPECT_NO_MEMORY(memalign(64, sizes[i]));
		EXPECT_NO_MEMORY(aligned_alloc(GIB, sizes[i]));
		EXPECT_EQ(ENOMEM, posix_memalign(&untouched, 4 * MIB, sizes[i]));
		EXPECT_EQ(&untouched, untouched);
		for (size_t j = 0; j < ARRAY_SIZE(blocks); j++) {
			EXPECT_NO_MEMORY(resize(blocks[j], sizes[i]));
			EXPECT_NO_MEMORY(reallocarray(blocks[j], sizes[i], 16));
		}
	}
	heap_release(blocks[0]);
	heap_release(blocks[1]);
	heap_exercise();
}

TEST_HARNESS_MAIN
