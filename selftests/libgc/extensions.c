// SPDX-License-Identifier: MIT
/* gcj objects, disclaiming, toggle references, marks and the lesser queries, as libgc's headers describe them. */
#include <stdlib.h>
#include <string.h>

#include "selftests/libgc/support/either.h"

#include <gc/gc_disclaim.h>
#include <gc/gc_gcj.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>

/* Exported, and in no header of the interface. */
void GC_incr_bytes_allocd(size_t size);
void GC_incr_bytes_freed(size_t size);

#define BIT(word) ((GC_word)1 << (63 - (word)))

FIXTURE_EITHER(extension);

static void **holders[CROWD];

static struct {
	void *class;
	GC_word descriptor;
} type = { NULL, BIT(2) | GC_DS_BITMAP };

/* Marks the third word of an object that has a debugging header. */
static struct GC_ms_entry *mark_third(GC_word *base, struct GC_ms_entry *top,
				      struct GC_ms_entry *limit, GC_word environment)
{
	void **object = environment == 1 ? GC_USR_PTR_FROM_BASE(base) : (void *)base;

	return GC_MARK_AND_PUSH(object[2], top, limit, &object[2]);
}

static NOINLINE void hold_gcj_objects(size_t word)
{
	GC_INIT();
	GC_init_gcj_malloc(1, (void *)mark_third);
	for (size_t i = 0; i < CROWD; i++) {
		holders[i] = i % 3 == 0 ? GC_gcj_malloc(40, &type) :
			     i % 3 == 1 ? GC_gcj_malloc_ignore_off_page(40, &type) :
					  GC_debug_gcj_malloc(40, &type, "gcj.c", 1);
		ASSERT_EQ(i % 3 == 2 ? GC_gcj_debug_kind : GC_gcj_kind,
			  GC_get_kind_and_size(GC_base(holders[i]), NULL));
		ASSERT_TRUE(holders[i][0] == &type && pattern_is_zero(holders[i] + 1, 32));
		watch_fill(&holders[i][word], 1);
	}
}

TEST_F(extension, gcj_object_keeps_what_its_type_says)
{
	hold_gcj_objects(2);
	EXPECT_ALL_LIVE(CROWD);
}

TEST_F(extension, gcj_object_keeps_nothing_else)
{
	hold_gcj_objects(3);
	EXPECT_NEARLY_ALL_DIE();
}

TEST_F_WITH(extension, gcj_types_may_be_ignored, .env = { "GC_IGNORE_GCJ_INFO=1" })
{
	hold_gcj_objects(3);
	EXPECT_ALL_LIVE(CROWD);
}

static size_t calls;

/* libgc sweeps lazily, and so may call a disclaim procedure only during the next collection. */
static void collect_and_sweep(void)
{
	either_collect();
	either_collect();
}

static void finalize(void *object, void *data)
{
	calls += data == &calls && pattern_holds(*(void **)object, 100, 7);
}

static NOINLINE void drop_finalized_objects(void)
{
	static const struct GC_finalizer_closure closure = { finalize, &calls };

	for (size_t i = 0; i < CROWD; i++) {
		void **object = GC_finalized_malloc(8 + i % 50, &closure);

		ASSERT_EQ(object - 1, GC_base(object));
		*object = GC_malloc_atomic(100);
		pattern_fill(*object, 100, 7);
		holders[i] = object;
	}
}

TEST_F(extension, finalized_object_is_finalized_once_with_its_contents)
{
	GC_init_finalized_malloc();
	drop_finalized_objects();
	collect_and_sweep();
	EXPECT_EQ(0, calls);
	memset(holders, 0, sizeof(holders));
	either_collect();
	watch_churn(MIB);
	collect_and_sweep();
	EXPECT_TRUE(calls >= CROWD - STRAYS && calls <= CROWD);
}

#define IN_USE ((GC_word)0x600d)

static bool is_clinging;

static int disclaim(void *object)
{
	GC_word *words = object;

	if (words[1] != IN_USE || is_clinging)
		return words[1] == IN_USE;
	words[1] = 0;
	calls++;
	return 0;
}

static NOINLINE void drop_of_kind(int kind, GC_hidden_pointer *hidden)
{
	for (size_t i = 0; i < CROWD; i++) {
		GC_word *object = GC_generic_malloc(32, kind);

		object[1] = IN_USE;
		object[2] = i;
		hidden[i] = GC_HIDE_POINTER(object);
	}
}

TEST_F(extension, disclaim_procedure_may_keep_a_dead_object)
{
	static GC_hidden_pointer hidden[CROWD];
	int kind;

	GC_INIT();
	kind = (int)GC_new_kind(GC_new_free_list(), GC_DS_LENGTH, 1, 1);
	GC_register_disclaim_proc(kind, disclaim, 0);
	is_clinging = true;
	drop_of_kind(kind, hidden);
	collect_and_sweep();
	for (size_t i = 0; i < 10 * CROWD; i++)
		GC_reachable_here(GC_generic_malloc(32, kind));
	for (size_t i = 0; i < CROWD; i++)
		ASSERT_EQ(i, ((GC_word *)GC_REVEAL_POINTER(hidden[i]))[2]);
	is_clinging = false;
	collect_and_sweep();
	EXPECT_TRUE(calls >= CROWD - STRAYS && calls <= CROWD);
}

static GC_ToggleRefStatus verdict;

static GC_ToggleRefStatus judge(void *object)
{
	calls += GC_base(object) == object;
	return verdict;
}

static NOINLINE void drop_toggled(void)
{
	GC_INIT();
	verdict = GC_TOGGLE_REF_STRONG;
	GC_set_toggleref_func(judge);
	ASSERT_TRUE(GC_get_toggleref_func() == judge);
	for (size_t i = 0; i < CROWD; i++)
		ASSERT_EQ(GC_SUCCESS, GC_toggleref_add(watch_new(32), 1));
}

static size_t judgements_in_a_collection(void)
{
	calls = 0;
	either_collect();
	return calls;
}

TEST_F(extension, toggle_reference_keeps_its_object_while_it_is_strong)
{
	drop_toggled();
	EXPECT_ALL_LIVE(CROWD);
	EXPECT_EQ(CROWD, judgements_in_a_collection());
	verdict = GC_TOGGLE_REF_WEAK;
	EXPECT_NEARLY_ALL_DIE();
	EXPECT_GE(STRAYS, judgements_in_a_collection());
}

TEST_F(extension, dropped_toggle_reference_is_not_judged_again)
{
	drop_toggled();
	verdict = GC_TOGGLE_REF_DROP;
	EXPECT_EQ(CROWD, judgements_in_a_collection());
	EXPECT_EQ(0, judgements_in_a_collection());
	EXPECT_NEARLY_ALL_DIE();
}

static void count_in_use(void *object, size_t size, void *count)
{
	*(size_t *)count +=
		size >= 32 && GC_size(object) == size && ((GC_word *)object)[1] == IN_USE;
}

static void *enumerate(void *count)
{
	GC_enumerate_reachable_objects_inner(count_in_use, count);
	return NULL;
}

static NOINLINE void keep_some_and_drop_more(void)
{
	for (size_t i = 0; i < 3 * CROWD; i++) {
		holders[i % CROWD] = GC_malloc(32 + i * 40);
		holders[i % CROWD][1] = (void *)IN_USE;
	}
}

TEST_F(extension, reachable_objects_are_enumerated)
{
	size_t count = 0;

	keep_some_and_drop_more();
	either_collect();
	GC_call_with_alloc_lock(enumerate, &count);
	EXPECT_TRUE(count >= CROWD && count <= CROWD + STRAYS);
}

TEST_F(extension, mark_bit_is_cleared_and_set)
{
	holders[0] = GC_malloc(32);
	watch_fill(holders[0], 1);
	either_collect();
	GC_alloc_lock();
	EXPECT_TRUE(GC_is_marked(holders[0]));
	GC_clear_mark_bit(holders[0]);
	EXPECT_FALSE(GC_is_marked(holders[0]));
	GC_set_mark_bit(holders[0]);
	EXPECT_TRUE(GC_is_marked(holders[0]));
	GC_alloc_unlock();
	EXPECT_ALL_LIVE(1);
}

TEST_F(extension, objects_may_be_executable)
{
#if defined(__x86_64__)
	static const unsigned char code[] = { 0xb8, 42, 0, 0, 0, 0xc3 };
#else
	static const uint32_t code[] = { 0x52800540, 0xd65f03c0 };
#endif

	GC_set_pages_executable(1);
	GC_INIT();
	EXPECT_TRUE(GC_get_pages_executable());
	for (size_t size = sizeof(code); size < 40 * MIB; size *= 3) {
		char *object = memcpy(GC_malloc_atomic(size), code, sizeof(code));

		__builtin___clear_cache(object, object + sizeof(code));
		ASSERT_EQ(42, ((int (*)(void))(void *)object)());
		watch_churn(MIB);
	}
}

TEST_F(extension, typed_object_is_resized)
{
	const GC_word second_word = 2;
	const GC_descr descriptor = GC_make_descriptor(&second_word, 2);

	for (size_t i = 0; i < CROWD; i++) {
		void **object = i % 2 ? GC_malloc_explicitly_typed(32, descriptor) :
					GC_calloc_explicitly_typed(2, 16, descriptor);

		object[2] = (void *)i;
		holders[i] = GC_realloc(object, 400);
		ASSERT_EQ(i, holders[i][2]);
	}
	/* libgc loses the descriptor, and leaves it among the new words. */
	if (variant->collector != COLLECTOR_FALLOW)
		return;
	for (size_t i = 0; i < CROWD; i++) {
		ASSERT_TRUE(pattern_is_zero(holders[i] + 3, 400 - 24));
		watch_fill(&holders[i][i % 2 ? 1 : 41], 1);
		watch_fill(&holders[i][40], 1);
	}
	EXPECT_TRUE(watch_survivors() - CROWD <= STRAYS);
}

TEST_F(extension, size_map_gives_what_objects_get)
{
	for (int size = 1; size < 1000; size += 37) {
		const size_t given = GC_size(GC_malloc((size_t)size));

		ASSERT_EQ(given, GC_get_size_map_at(size));
	}
	EXPECT_EQ(SIZE_MAX, GC_get_size_map_at(-1));
	EXPECT_EQ(SIZE_MAX, GC_get_size_map_at(1000000));
}

TEST_F(extension, program_adds_to_the_counters)
{
	size_t allocated, freed;

	GC_INIT();
	allocated = GC_get_bytes_since_gc();
	freed = GC_get_expl_freed_bytes_since_gc();
	GC_incr_bytes_allocd(700);
	GC_incr_bytes_freed(300);
	EXPECT_EQ(allocated + 700, GC_get_bytes_since_gc());
	EXPECT_EQ(freed + 300, GC_get_expl_freed_bytes_since_gc());
}

TEST_F(extension, segments_are_temporary_roots_and_added_ones_are_not)
{
	static void *added[2];
	char *block = malloc(64);

	GC_INIT();
	GC_add_roots(block, block + 64);
	either_collect();
	EXPECT_TRUE(GC_is_tmp_root(added));
	EXPECT_FALSE(GC_is_tmp_root(block));
	GC_remove_roots(block, block + 64);
	free(block);
}

SUBPROGRAM(shut_down)
{
	GC_reachable_here(GC_malloc(8));
	GC_deinit();
	GC_deinit();
}

TEST_F(extension, program_may_shut_the_collector_down_twice)
{
	EXPECT_EQ(0, spawn_run(&(struct spawn){ .subprogram = "shut_down" }));
}

TEST_HARNESS_MAIN
