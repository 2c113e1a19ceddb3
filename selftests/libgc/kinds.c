/* SPDX-License-Identifier: MIT */
/* Descriptors and mark procedures say which words of an object are pointers. */
#include "selftests/libgc/support/watch.h"

#include <gc/gc_mark.h>
#include <gc/gc_typed.h>

#define BIT(word) ((GC_word)1 << (63 - (word)))

static void **holders[CROWD];

/* Gives each holder a pointer that counts and one that does not. */
static void expect_only(size_t counted, size_t ignored)
{
	for (size_t i = 0; i < CROWD; i++)
		watch_fill(&holders[i][counted], 1);
	EXPECT_ALL_LIVE(CROWD);
	for (size_t i = 0; i < CROWD; i++) {
		holders[i][ignored] = holders[i][counted];
		holders[i][counted] = NULL;
	}
	EXPECT_NEARLY_ALL_DIE();
}

static void hold_kind(GC_word descriptor, int adds_size, size_t words)
{
	const int kind = (int)GC_new_kind(GC_new_free_list(), descriptor, adds_size, 1);

	for (size_t i = 0; i < CROWD; i++)
		holders[i] = GC_generic_malloc(words * sizeof(void *), kind);
}

static GC_descr describe(size_t pointer, size_t words)
{
	GC_word bits[4] = { 0 };

	GC_set_bit(bits, pointer);
	return GC_make_descriptor(bits, words);
}

FIXTURE(kind){};
FIXTURE_VARIANT(kind){};
FIXTURE_VARIANT_ADD(kind, plain){};
FIXTURE_VARIANT_ADD_WITH(kind, stressed, .env = { "FALLOW_STRESS=50" }){};

FIXTURE_SETUP(kind)
{
	GC_init();
}

TEST_F(kind, typed_object)
{
	static const size_t pointers[] = { 1, 61, 62, 64, 200 };

	for (size_t i = 0; i < ARRAY_SIZE(pointers); i++) {
		const size_t words = pointers[i] + 1;
		const GC_descr descriptor = describe(pointers[i], words);

		for (size_t j = 0; j < CROWD; j++)
			holders[j] = GC_malloc_explicitly_typed(words * sizeof(void *), descriptor);
		expect_only(pointers[i], pointers[i] - 1);
	}
}

TEST_F(kind, typed_array)
{
	const GC_descr descriptor = describe(1, 3);

	for (size_t i = 0; i < CROWD; i++)
		holders[i] = GC_calloc_explicitly_typed(100, 3 * sizeof(void *), descriptor);
	expect_only(3 * 99 + 1, 3 * 99);
}

TEST_F(kind, length)
{
	hold_kind(2 * sizeof(void *) | GC_DS_LENGTH, 0, 4);
	expect_only(1, 2);
}

TEST_F(kind, bitmap)
{
	hold_kind(BIT(2) | GC_DS_BITMAP, 0, 4);
	expect_only(2, 1);
}

TEST_F(kind, descriptor_in_the_object)
{
	hold_kind(sizeof(void *) | GC_DS_PER_OBJECT, 0, 4);
	for (size_t i = 0; i < CROWD; i++)
		holders[i][1] = (void *)(BIT(3) | GC_DS_BITMAP);
	expect_only(3, 2);
}

/* The word that its environment names holds a pointer, inverted. */
static struct GC_ms_entry *mark_hidden(GC_word *object, struct GC_ms_entry *top,
				       struct GC_ms_entry *limit, GC_word word)
{
	return GC_MARK_AND_PUSH((void *)~object[word], top, limit, (void **)object);
}

TEST_F(kind, procedure_finds_what_no_scan_would)
{
	hold_kind(GC_MAKE_PROC(GC_new_proc(mark_hidden), 2), 0, 4);
	for (size_t i = 0; i < CROWD; i++) {
		void **between = GC_malloc(sizeof(void *));

		watch_fill(between, 1);
		holders[i][2] = (void *)~(GC_word)between;
	}
	EXPECT_ALL_LIVE(CROWD);
	for (size_t i = 0; i < CROWD; i++)
		holders[i][2] = (void *)~(GC_word)holders[i][2];
	EXPECT_NEARLY_ALL_DIE();
}

static pthread_t only_thread;
static _Atomic size_t strangers;

static struct GC_ms_entry *mark_next(GC_word *object, struct GC_ms_entry *top,
				     struct GC_ms_entry *limit, GC_word word)
{
	strangers += !pthread_equal(only_thread, pthread_self());
	return GC_MARK_AND_PUSH((void *)object[word], top, limit, (void **)object);
}

TEST_WITH(procedure_of_a_program_without_threads_runs_on_its_thread, .env = { "GC_MARKERS=4" })
{
	const size_t count = 400000;
	void ***many = GC_malloc(count * sizeof(*many));
	const int kind =
		(int)GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(mark_next), 1), 0, 1);

	only_thread = pthread_self();
	for (size_t i = 0; i < count; i++) {
		many[i] = GC_generic_malloc(2 * sizeof(void *), kind);
		if (i % (count / CROWD) == 0)
			watch_fill(&many[i][1], 1);
	}
	EXPECT_ALL_LIVE(CROWD);
	EXPECT_EQ(0, strangers);
	GC_reachable_here(many);
}

TEST_WITH(too_many_kinds_abort, .signal = SIGABRT, .message = "fallow: GC_new_kind: * 24 kinds")
{
	for (size_t i = 0; i < 24; i++)
		GC_new_kind(GC_new_free_list(), 0, 1, 1);
}

TEST_HARNESS_MAIN
