/* SPDX-License-Identifier: MIT */
/* Allocating, resizing and freeing. */
#include <errno.h>
#include <string.h>

#include "selftests/libgc/support/watch.h"

#include <gc/gc_inline.h>
#include <gc/gc_mark.h>

TEST(objects_are_aligned_large_enough_and_clear_even_when_reused)
{
	for (size_t round = 0; round < 3; round++) {
		for (size_t size = 0; size < 4 * MIB; size += 1 + size / 16) {
			char *object = GC_malloc(size);

			ASSERT_NE(NULL, object);
			ASSERT_EQ(0, (uintptr_t)object % 16);
			ASSERT_GT(GC_size(object), size);
			ASSERT_TRUE(pattern_is_zero(object, GC_size(object)));
			memset(object, 0xa5, GC_size(object));
			if (round == 1)
				GC_free(object);
		}
	}
}

TEST(realloc_keeps_the_contents_and_the_kind_and_clears_the_rest)
{
	char *object = GC_realloc(NULL, 10);
	size_t size = 10;

	for (size_t next = 11; next < 2 * MIB; size = next, next += next / 3) {
		pattern_fill(object, size, 1);
		object = GC_realloc(object, next);
		ASSERT_TRUE(pattern_holds(object, size, 1));
		ASSERT_TRUE(pattern_is_zero(object + size, next - size));
	}
	pattern_fill(object, size, 1);
	object = GC_realloc(GC_realloc(object, size - 100), size);
	EXPECT_TRUE(pattern_is_zero(object + size - 100, 100));
	EXPECT_TRUE(pattern_holds(GC_realloc(object, 5), 5, 1));
	EXPECT_EQ(GC_I_PTRFREE, GC_get_kind_and_size(GC_realloc(GC_malloc_atomic(8), MIB), NULL));
	EXPECT_NULL(GC_realloc(GC_malloc(8), 0));
}

TEST(aligned_objects_are_kept_by_the_address_that_was_returned)
{
	void *objects[8];

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		ASSERT_EQ(0, GC_posix_memalign(&objects[i], (size_t)16 << i, 100));
		EXPECT_EQ(0, (uintptr_t)objects[i] % (16 << i));
		watch_fill(objects[i], 12);
	}
	EXPECT_ALL_LIVE(12 * ARRAY_SIZE(objects));
	EXPECT_EQ(EINVAL, GC_posix_memalign(objects, 24, 100));
}

TEST(aligned_object_is_its_own_base_up_to_a_page)
{
	for (size_t alignment = 1; alignment <= 64 * KIB; alignment *= 2) {
		for (size_t size = 0; size < 300 * KIB; size += 1 + size / 4) {
			char *object = GC_memalign(alignment, size);

			ASSERT_TRUE(object && (uintptr_t)object % alignment == 0);
			ASSERT_EQ(GC_base(object), GC_base(object + size));
			ASSERT_TRUE(GC_base(object) == object || alignment > 4 * KIB);
		}
	}
}

TEST(alignment_need_be_no_power_of_two)
{
	for (size_t alignment = 3; alignment < 10000; alignment *= 2) {
		char *object = GC_memalign(alignment, 100);

		ASSERT_TRUE(object && (uintptr_t)object % alignment == 0 &&
			    GC_base(object) == GC_base(object + 100));
	}
}

TEST(strings_are_copied)
{
	EXPECT_STREQ("fallow", GC_strdup("fallow"));
	EXPECT_STREQ("fall", GC_strndup("fallow", 4));
	EXPECT_NULL(GC_strdup(NULL));
}

TEST(only_objects_have_a_base)
{
	static int outside;
	char *object = GC_malloc(100);

	EXPECT_EQ(object, GC_base(object + 99));
	EXPECT_TRUE(GC_is_heap_ptr(object));
	EXPECT_NULL(GC_base(&outside));
	EXPECT_NULL(GC_base(NULL));
	EXPECT_FALSE(GC_is_heap_ptr(&outside));
}

TEST(list_of_many_lasts_through_collections)
{
	void **list = GC_malloc_many(40);
	size_t count = 0;

	for (void **cell = list; cell; cell = GC_NEXT(cell), count++) {
		EXPECT_TRUE(pattern_is_zero(cell + 1, 32));
		watch(cell);
	}
	EXPECT_GT(count, 1);
	EXPECT_ALL_LIVE(count);
	GC_reachable_here(list);
}

TEST(inline_free_lists_give_each_object_once)
{
	static void *lists[GC_TINY_FREELISTS];
	uintptr_t *head = NULL;
	const size_t count = 300000;

	GC_init();
	for (size_t i = 1; i <= count; i++) {
		void *garbage, *cell;

		GC_MALLOC_WORDS(garbage, 2 + i % 4, lists);
		GC_CONS(cell, (void *)i, head, lists);
		ASSERT_NE(garbage, cell);
		head = cell;
	}
	EXPECT_GT(GC_get_gc_no(), 1);
	for (size_t i = count; i; i--, head = (uintptr_t *)head[1])
		ASSERT_EQ(i, head[0]);
	EXPECT_NULL(head);
}

TEST(freed_memory_is_reused_without_collecting)
{
	GC_disable();
	for (size_t i = 0; i < 100000; i++)
		GC_free(GC_malloc(i % 1000 ? 1 + i % 9000 : MIB));
	EXPECT_LT(GC_get_heap_size(), 16 * MIB);
}

TEST_WITH(double_free_aborts, .signal = SIGABRT, .message = "fallow: double free of *")
{
	void *object = GC_malloc(32);

	GC_free(object);
	GC_free(object);
}

TEST_WITH(free_of_other_memory_aborts, .signal = SIGABRT,
	  .message = "fallow: free of *, which is no collected object*")
{
	static int outside;

	GC_init();
	GC_free(&outside);
}

TEST_WITH(missing_function_aborts_by_name, .signal = SIGABRT,
	  .message = "fallow: GC_dump_regions prints tables that libfallow-gc.so does not have")
{
	GC_dump_regions();
}

static void **chains[16];

static int never_stop(void)
{
	return 0;
}

/* Each link is too long to scan at once, and leaves more on the work list. The deepest leave the most. */
static void build_chain(void ***place, size_t narrow_links, size_t width)
{
	for (size_t i = 0; i < 132; i++, place = (void ***)*place) {
		*place = GC_malloc(2 * KIB);
		for (size_t j = 1; j <= (i < narrow_links ? width : 127); j++)
			(*place)[j] = GC_malloc(8);
	}
}

/* The checked build finds the overrun. */
TEST(work_list_may_be_full_as_a_stop_function_is_called)
{
	for (size_t turn = 0; turn < 16; turn++) {
		for (size_t i = 0; i < ARRAY_SIZE(chains); i++)
			build_chain(&chains[i], 125 + turn % 4, 12 + turn / 4);
		EXPECT_EQ(1, GC_try_to_collect(never_stop));
	}
}

TEST_HARNESS_MAIN
