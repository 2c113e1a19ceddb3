// SPDX-License-Identifier: MIT
/* The GC_debug_ functions, finding leaks, and checked pointers, as gc.h describes them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "selftests/libgc/support/either.h"

#include <gc/gc_inline.h>
#include <gc/gc_mark.h>

/* The deprecated ones are under test too. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define PLACE "place.c", 17

FIXTURE_EITHER(debug);

static void **holders[CROWD];

static void *generic_normal(size_t size, const char *file, int line)
{
	return GC_debug_generic_or_special_malloc(size, GC_I_NORMAL, file, line);
}

static void *replacement(size_t size, const char *file, int line)
{
	(void)file;
	(void)line;
	return GC_debug_malloc_replacement(size);
}

typedef void *allocator(size_t size, const char *file, int line);

/* Each holder gets one watched object. */
static NOINLINE void hold_with(allocator *allocate, size_t first, size_t count, bool is_cleared)
{
	for (size_t i = first; i < first + count; i++) {
		const size_t size = 8 + i * 61;

		holders[i] = allocate(size, PLACE);
		ASSERT_EQ(holders[i], GC_USR_PTR_FROM_BASE(GC_base(holders[i])));
		ASSERT_TRUE(!is_cleared || pattern_is_zero(holders[i], size));
		memset(holders[i], 1, size);
		watch_fill(holders[i], 1);
	}
}

TEST_F(debug, objects_come_after_a_header_and_keep_others)
{
	allocator *const allocators[] = { GC_debug_malloc, GC_debug_malloc_ignore_off_page,
					  GC_debug_malloc_stubborn, generic_normal, replacement };

	for (size_t i = 0; i < ARRAY_SIZE(allocators); i++)
		hold_with(allocators[i], i * 40, 40, true);
	EXPECT_EQ(GC_debug_header_size, GC_get_debug_header_size());
	EXPECT_ALL_LIVE(CROWD);
	EXPECT_STREQ("", either_errors_of(either_collect));
	memset(holders, 0, sizeof(holders));
	EXPECT_NEARLY_ALL_DIE();
}

TEST_F(debug, atomic_objects_keep_nothing)
{
	hold_with(GC_debug_malloc_atomic, 0, 70, false);
	hold_with(GC_debug_malloc_atomic_ignore_off_page, 70, 70, false);
	hold_with(GC_debug_malloc_atomic_uncollectable, 140, 60, false);
	EXPECT_NEARLY_ALL_DIE();
}

TEST_F(debug, uncollectable_objects_last_until_they_are_freed)
{
	void **hidden = malloc(sizeof(holders));

	hold_with(GC_debug_malloc_uncollectable, 0, CROWD, true);
	memcpy(hidden, holders, sizeof(holders));
	memset(holders, 0, sizeof(holders));
	EXPECT_ALL_LIVE(CROWD);
	for (size_t i = 0; i < CROWD; i++)
		GC_debug_free(hidden[i]);
	GC_debug_free(NULL);
	free(hidden);
	EXPECT_NEARLY_ALL_DIE();
}

TEST_F(debug, strings_are_copied_and_objects_resized)
{
	char *text = GC_debug_strdup("fallow field", PLACE),
	     *bytes = GC_debug_realloc(NULL, 100, PLACE);

	EXPECT_STREQ("fallow field", text);
	EXPECT_STREQ("fallow", GC_debug_strndup(text, 6, PLACE));
	EXPECT_NULL(GC_debug_strdup(NULL, PLACE));
	pattern_fill(bytes, 100, 3);
	bytes = GC_debug_realloc(bytes, 5000, PLACE);
	EXPECT_TRUE(pattern_holds(bytes, 100, 3) && pattern_is_zero(bytes + 100, 4900));
	bytes = GC_debug_realloc_replacement(bytes, 100);
	EXPECT_TRUE(pattern_holds(bytes, 100, 3));
	EXPECT_NULL(GC_debug_realloc(bytes, 0, PLACE));
	EXPECT_STREQ("", either_errors_of(either_collect));
}

static char *volatile victim;

static void free_victim(void)
{
	GC_debug_free(victim);
}

static void collect_twice(void)
{
	either_collect();
	either_collect();
}

TEST_F(debug, overrun_is_found_by_a_collection)
{
	victim = GC_debug_malloc(40, PLACE);
	victim[40] ^= 1;
	EXPECT_MATCH("*smashed*(place.c:17, sz= 40)*", either_errors_of(collect_twice));
}

TEST_F(debug, overrun_is_found_by_freeing)
{
	victim = GC_debug_malloc_atomic(40, PLACE);
	victim[41] ^= 1;
	EXPECT_MATCH("GC_debug_free: found*smashed*(place.c:17, sz= 40)*",
		     either_errors_of(free_victim));
}

TEST_F(debug, second_free_is_reported_and_ignored)
{
	victim = GC_debug_malloc(40, PLACE);
	EXPECT_STREQ("", either_errors_of(free_victim));
	EXPECT_MATCH("GC_debug_free: found*previously deallocated*", either_errors_of(free_victim));
}

static size_t finalized;

static void count_if_whole(void *object, void *data)
{
	finalized += *(void **)object == data;
}

typedef void registrar(void *object, GC_finalization_proc function, void *data,
		       GC_finalization_proc *old_function, void **old_data);

static NOINLINE void drop_finalizable(registrar *enrol)
{
	for (size_t i = 0; i < CROWD; i++) {
		void **object = GC_debug_malloc(24, PLACE), *old_data;
		GC_finalization_proc old_function;

		*object = &finalized;
		enrol(object, count_if_whole, holders, NULL, NULL);
		enrol(object, count_if_whole, &finalized, &old_function, &old_data);
		ASSERT_TRUE(old_function == count_if_whole && old_data == holders);
	}
}

TEST_F(debug, finalizers_get_the_programs_pointer)
{
	registrar *const registrars[] = { GC_debug_register_finalizer,
					  GC_debug_register_finalizer_ignore_self,
					  GC_debug_register_finalizer_no_order,
					  GC_debug_register_finalizer_unreachable };

	for (size_t i = 0; i < ARRAY_SIZE(registrars); i++)
		drop_finalizable(registrars[i]);
	collect_twice();
	EXPECT_LE(4 * CROWD - STRAYS, finalized);
}

static NOINLINE void leak_some_and_free_some(void)
{
	for (size_t i = 0; i < CROWD; i++) {
		GC_reachable_here(GC_debug_malloc(56, "leaky.c", 1));
		GC_debug_free(GC_debug_malloc(56, "tidy.c", 2));
		holders[i] = GC_debug_malloc(56, "kept.c", 3);
	}
}

static void expect_only_leaks(const char *report)
{
	EXPECT_MATCH("*Found * leaked objects:*(leaky.c:1, sz= 56, *", report);
	EXPECT_NULL(strstr(report, "tidy.c"));
	EXPECT_NULL(strstr(report, "kept.c"));
}

static void leak_and_collect(void)
{
	leak_some_and_free_some();
	either_collect();
}

TEST_F(debug, leaks_are_reported_and_links_are_off)
{
	GC_set_find_leak(1);
	GC_INIT();
	EXPECT_TRUE(GC_get_find_leak());
	expect_only_leaks(either_errors_of(leak_and_collect));
	EXPECT_EQ(GC_UNIMPLEMENTED,
		  GC_general_register_disappearing_link(holders[0], GC_base(holders[1])));
	GC_set_find_leak(0);
}

static void describe(void *object, char *text)
{
	(void)snprintf(text, GC_TYPE_DESCR_LEN, "gadget of %d", *(int *)object);
}

TEST_F(debug, leak_is_described_by_the_program)
{
	GC_set_find_leak(1);
	GC_INIT();
	GC_register_describe_type_fn(GC_I_NORMAL, describe);
	EXPECT_MATCH("*(leaky.c:1, sz= 56, gadget of 0)*", either_errors_of(leak_and_collect));
	GC_set_find_leak(0);
}

SUBPROGRAM(leak)
{
	GC_INIT();
	GC_disable();
	leak_some_and_free_some();
	GC_enable();
	watch_wipe_stack();
}

TEST_F(debug, leaks_are_reported_at_exit_and_may_abort)
{
	struct spawn plain = { .subprogram = "leak", .env = { "GC_FIND_LEAK=1" } };
	struct spawn strict = { .subprogram = "leak",
				.env = { "GC_FIND_LEAK=1", "GC_ABORT_ON_LEAK=1",
					 "GC_LOG_FILE=log" } };

	EXPECT_EQ(0, spawn_run(&plain));
	expect_only_leaks(plain.err);
	EXPECT_EQ(-SIGABRT, spawn_run(&strict));
	process_read_file("log", strict.err, sizeof(strict.err));
	expect_only_leaks(strict.err);
}

TEST_F_WITH(debug, write_after_a_delayed_free_is_found,
	    .env = { "GC_FIND_LEAK=1", "GC_FINDLEAK_DELAY_FREE=1" })
{
	GC_INIT();
	for (size_t i = 0; i < STRAYS; i++) {
		victim = GC_debug_malloc(40, PLACE);
		free_victim();
		victim[9] = 1;
	}
	victim = NULL;
	EXPECT_MATCH("*smashed*place.c:17*", either_errors_of(collect_twice));
	GC_set_find_leak(0);
}

static size_t complaints;

static void complain_of_one(void *address)
{
	(void)address;
	complaints++;
}

static void complain_of_two(void *first, void *second)
{
	(void)first;
	complain_of_one(second);
}

TEST_F(debug, arithmetic_must_stay_in_one_object)
{
	char *const object = GC_malloc(100), *const other = GC_malloc(100), outside[2] = "";
	void *cursor = object;

	GC_same_obj_print_proc = complain_of_two;
	EXPECT_EQ(object + 100, GC_same_obj(object + 100, object));
	EXPECT_EQ(outside, GC_same_obj(outside, outside + 1));
	EXPECT_EQ(object + 40, GC_pre_incr(&cursor, 40));
	EXPECT_EQ(object + 40, GC_post_incr(&cursor, -8));
	EXPECT_EQ(object + 32, cursor);
	EXPECT_EQ(0, complaints);
	GC_same_obj(object, other);
	GC_same_obj(outside, other);
	GC_pre_incr(&cursor, 1000);
	EXPECT_EQ(3, complaints);
}

TEST_F_SIGNAL(debug, failed_check_aborts_by_default, SIGABRT)
{
	GC_same_obj(GC_malloc(8), GC_malloc(8));
}

TEST_F(debug, displacements_must_be_registered_without_interior_pointers)
{
	char *object, *debugged;

	GC_set_all_interior_pointers(0);
	GC_INIT();
	GC_is_valid_displacement_print_proc = complain_of_one;
	GC_register_displacement(8);
	GC_debug_register_displacement(16);
	object = GC_malloc(100);
	debugged = GC_debug_malloc(100, PLACE);
	EXPECT_EQ(object + 8, GC_is_valid_displacement(object + 8));
	GC_is_valid_displacement(debugged);
	GC_is_valid_displacement(debugged + 16);
	GC_is_valid_displacement(&complaints);
	EXPECT_EQ(0, complaints);
	GC_is_valid_displacement(object + 24);
	EXPECT_EQ(1, complaints);
}

TEST_F(debug, checked_store_stores)
{
	void **holder = GC_debug_malloc(16, PLACE);

	GC_is_visible_print_proc = complain_of_one;
	GC_debug_change_stubborn(holder);
	GC_debug_ptr_store_and_dirty(holder + 1, holder);
	GC_debug_end_stubborn_change(holder);
	EXPECT_EQ(holder, holder[1]);
	EXPECT_EQ(0, complaints);
	GC_is_visible((char *)holder + 1);
	EXPECT_EQ(1, complaints);
}

TEST_HARNESS_MAIN
