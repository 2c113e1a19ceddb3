/* SPDX-License-Identifier: MIT */
/* What keeps an object alive, and what does not. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/libgc/support/watch.h"

#include <gc/gc_mark.h>

static void *statics[CROWD];
static void **elsewhere;

static void **fill_elsewhere(void)
{
	elsewhere = calloc(CROWD, sizeof(void *));
	GC_disable();
	watch_fill(elsewhere, CROWD);
	GC_enable();
	return elsewhere;
}

TEST(stack_keeps_objects)
{
	void *slots[CROWD];

	watch_fill(slots, CROWD);
	EXPECT_ALL_LIVE(CROWD);
	explicit_bzero(slots, sizeof(slots));
	EXPECT_NEARLY_ALL_DIE();
}

TEST(registers_keep_objects)
{
	void *a = watch_new(32), *b = watch_new(32), *c = watch_new(32), *d = watch_new(32);

	EXPECT_ALL_LIVE(4);
	__asm__ volatile("" : : "r"(a), "r"(b), "r"(c), "r"(d));
}

TEST(static_data_keeps_objects_unless_it_is_excluded)
{
	watch_fill(statics, CROWD);
	EXPECT_ALL_LIVE(CROWD);
	GC_exclude_static_roots(&statics[CROWD / 2], &statics[CROWD]);
	EXPECT_LE(watch_survivors(), CROWD / 2 + STRAYS);
	EXPECT_GE(watch_survivors(), CROWD / 2);
}

TEST(library_keeps_objects_while_it_is_loaded)
{
	void *library;

	GC_gcollect();
	library = dlopen(harness_helper_path("libslots.so"), RTLD_NOW);
	ASSERT_NE(NULL, library);
	watch_fill(dlsym(library, "initialised"), CROWD);
	watch_fill(dlsym(library, "zeroed"), CROWD);
	EXPECT_ALL_LIVE(2 * CROWD);
	ASSERT_EQ(0, dlclose(library));
	EXPECT_NEARLY_ALL_DIE();
}

static int is_not_the_slots(const char *name, void *start, size_t size)
{
	return start && size && !strstr(name, "libslots");
}

TEST(program_may_refuse_the_data_of_a_library)
{
	void *library = dlopen(harness_helper_path("libslots.so"), RTLD_NOW);

	ASSERT_NE(NULL, library);
	GC_register_has_static_roots_callback(is_not_the_slots);
	watch_fill(dlsym(library, "zeroed"), CROWD);
	EXPECT_NEARLY_ALL_DIE();
}

TEST(other_memory_keeps_objects_only_while_it_is_added)
{
	void **slots = fill_elsewhere();

	GC_add_roots(slots, slots + CROWD);
	EXPECT_ALL_LIVE(CROWD);
	GC_remove_roots(slots + 1, slots + CROWD);
	EXPECT_ALL_LIVE(CROWD);
	GC_remove_roots(slots, slots + CROWD);
	EXPECT_NEARLY_ALL_DIE();
}

static GC_push_other_roots_proc push_before;

static void push_elsewhere(void)
{
	push_before();
	if (elsewhere)
		GC_push_all_eager(elsewhere, elsewhere + CROWD);
}

TEST(callback_pushes_roots)
{
	GC_init();
	push_before = GC_get_push_other_roots();
	GC_set_push_other_roots(push_elsewhere);
	fill_elsewhere();
	EXPECT_ALL_LIVE(CROWD);
	elsewhere = NULL;
	EXPECT_NEARLY_ALL_DIE();
}

TEST(pointer_into_an_object_or_just_past_it_keeps_it)
{
	static const size_t sizes[] = { 1, 16, 48, 512, 1000, 4096, 40000, 256 * KIB, 3 * MIB };

	for (size_t i = 0; i < 3 * ARRAY_SIZE(sizes); i++) {
		const size_t size = sizes[i / 3];
		char *object = watch_new(size);

		statics[i] = object + i % 3 * size / 2;
		EXPECT_EQ(object, GC_base(statics[i]));
	}
	EXPECT_ALL_LIVE(3 * ARRAY_SIZE(sizes));
}

TEST(objects_keep_others_unless_they_are_atomic)
{
	for (size_t i = 0; i < CROWD; i++) {
		statics[i] = GC_malloc(sizeof(void *));
		watch_fill(statics[i], 1);
	}
	EXPECT_ALL_LIVE(CROWD);
	for (size_t i = 0; i < CROWD; i++)
		statics[i] = memcpy(GC_malloc_atomic(sizeof(void *)), statics[i], sizeof(void *));
	EXPECT_NEARLY_ALL_DIE();
}

TEST(uncollectable_object_keeps_others_until_it_is_freed)
{
	void ***holders = calloc(CROWD, sizeof(*holders));

	for (size_t i = 0; i < CROWD; i++) {
		holders[i] = GC_malloc_uncollectable(i % 50 ? 8 : 300 * KIB);
		watch_fill(holders[i], 1);
	}
	EXPECT_ALL_LIVE(CROWD);
	EXPECT_ALL_LIVE(CROWD);
	for (size_t i = 0; i < CROWD; i++)
		GC_free(holders[i]);
	EXPECT_NEARLY_ALL_DIE();
	free(holders);
}

TEST(word_that_points_at_a_free_object_keeps_nothing)
{
	for (size_t i = 0; i < CROWD; i++) {
		statics[i] = GC_malloc(5000);
		watch_fill((void **)statics[i] + 1, 1);
	}
	for (size_t i = 0; i < CROWD; i++)
		GC_free(statics[i]);
	EXPECT_NEARLY_ALL_DIE();
}

FIXTURE(marking){};
FIXTURE_VARIANT(marking){};
FIXTURE_VARIANT_ADD_WITH(marking, alone, .env = { "GC_MARKERS=1" }){};
FIXTURE_VARIANT_ADD_WITH(marking, in_parallel, .env = { "GC_MARKERS=4" }){};

/* Each node's first word leads on, so its other words wait on the mark stack. */
TEST_F(marking, graph_that_overflows_the_mark_stack_is_kept)
{
	const size_t depth = 6000, width = 100;
	void **head = NULL;

	for (size_t i = 0; i < depth; i++) {
		void **node = GC_malloc((width + 2) * sizeof(void *));

		node[0] = node[width + 1] = head;
		for (size_t j = 1; j <= width; j++)
			node[j] = GC_malloc(sizeof(void *));
		watch_fill(node[1 + i % width], 1);
		head = node;
	}
	EXPECT_ALL_LIVE(depth);
	GC_reachable_here(head);
}

TEST_F(marking, every_word_of_a_huge_object_is_scanned)
{
	const size_t words = 5 * MIB / sizeof(void *);
	void **huge = GC_malloc(words * sizeof(void *));

	for (size_t i = 0; i < CROWD; i++)
		watch_fill(&huge[(words - 1) * i / (CROWD - 1)], 1);
	EXPECT_ALL_LIVE(CROWD);
	GC_reachable_here(huge);
}

TEST_HARNESS_MAIN
