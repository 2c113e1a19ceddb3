/* SPDX-License-Identifier: MIT */
/* Finalizers, their order, and disappearing links. */
#include <stdlib.h>

#include "selftests/libgc/support/watch.h"

#include <gc/gc_mark.h>
#include <gc/javaxfc.h>

typedef void registrar(void *object, GC_finalization_proc function, void *data,
		       GC_finalization_proc *old_function, void **old_data);

struct item {
	struct item *next;
	size_t rank;
	bool is_finalized;
};

static size_t finalized[2];
static size_t out_of_order;
static size_t notices;
static void *kept[CROWD];

static void count(void *object, void *unused)
{
	struct item *item = object;

	(void)unused;
	EXPECT_FALSE(item->is_finalized);
	out_of_order += item->next && item->next->is_finalized;
	item->is_finalized = true;
	finalized[item->rank]++;
}

static struct item *item_new(registrar *enter, size_t rank, struct item *next)
{
	struct item *item = GC_malloc(sizeof(*item));

	*item = (struct item){ next, rank, false };
	enter(item, count, NULL, NULL, NULL);
	return item;
}

static NOINLINE void drop_pairs(registrar *first, registrar *second, bool are_cycles)
{
	GC_disable();
	for (size_t i = 0; i < CROWD; i++) {
		struct item *item = item_new(first, 0, item_new(second, 1, NULL));

		item->next->next = are_cycles ? item : NULL;
	}
	GC_enable();
}

static void collect(void)
{
	watch_wipe_stack();
	GC_gcollect();
}

#define EXPECT_NEARLY_ALL(count) (EXPECT_GE(count, CROWD - STRAYS), EXPECT_LE(count, CROWD))

TEST(ordered_finalizers_run_from_the_outside_in)
{
	drop_pairs(GC_register_finalizer, GC_register_finalizer, false);
	collect();
	EXPECT_NEARLY_ALL(finalized[0]);
	EXPECT_EQ(0, finalized[1]);
	collect();
	EXPECT_NEARLY_ALL(finalized[1]);
	EXPECT_EQ(0, out_of_order);
}

TEST(ordered_cycle_is_never_finalized)
{
	drop_pairs(GC_register_finalizer, GC_register_finalizer, true);
	collect();
	collect();
	EXPECT_EQ(0, finalized[0] + finalized[1]);
}

TEST(unordered_cycle_is_finalized_at_once)
{
	drop_pairs(GC_register_finalizer_no_order, GC_register_finalizer_no_order, true);
	collect();
	EXPECT_NEARLY_ALL(finalized[0]);
	EXPECT_NEARLY_ALL(finalized[1]);
}

TEST(unreachable_finalizer_waits_for_unordered_ones)
{
	drop_pairs(GC_register_finalizer_no_order, GC_register_finalizer_unreachable, false);
	collect();
	EXPECT_NEARLY_ALL(finalized[0]);
	EXPECT_EQ(0, finalized[1]);
	collect();
	EXPECT_NEARLY_ALL(finalized[1]);
}

TEST(pointer_to_itself_may_be_ignored)
{
	for (size_t i = 0; i < 2 * CROWD; i++) {
		struct item *item =
			item_new(i % 2 ? GC_register_finalizer : GC_register_finalizer_ignore_self,
				 i % 2, NULL);

		item->next = item;
	}
	collect();
	EXPECT_NEARLY_ALL(finalized[0]);
	EXPECT_EQ(0, finalized[1]);
}

static void revive(void *object, void *data)
{
	((void **)object)[1] = data;
	kept[finalized[0]++] = object;
}

TEST(finalizer_finds_its_object_and_data_whole_and_may_keep_them)
{
	for (size_t i = 0; i < CROWD; i++) {
		void **object = GC_malloc(2 * sizeof(void *));

		object[0] = GC_strdup("object");
		GC_register_finalizer_no_order(object, revive, GC_strdup("data"), NULL, NULL);
	}
	collect();
	collect();
	watch_churn(4 * MIB);
	EXPECT_NEARLY_ALL(finalized[0]);
	for (size_t i = 0; i < finalized[0]; i++) {
		EXPECT_STREQ("object", ((char **)kept[i])[0]);
		EXPECT_STREQ("data", ((char **)kept[i])[1]);
	}
}

TEST(finalizer_is_replaced_or_removed)
{
	GC_finalization_proc function;
	void *data;

	for (size_t i = 0; i < CROWD; i++) {
		kept[0] = item_new(GC_register_finalizer, 0, NULL);
		if (i % 50 == 0)
			GC_gcollect();
		GC_register_finalizer(kept[0], revive, &data, &function, &data);
		EXPECT_TRUE(function == count && !data);
		GC_register_finalizer(kept[0], NULL, NULL, &function, &data);
		EXPECT_TRUE(function == revive && data == &data);
	}
	collect();
	EXPECT_EQ(0, finalized[0]);
}

static void notice(void)
{
	notices++;
}

TEST(finalizers_on_demand_wait_for_the_program)
{
	size_t ran;

	GC_set_finalize_on_demand(1);
	GC_set_finalizer_notifier(notice);
	drop_pairs(GC_register_finalizer, GC_register_finalizer, false);
	collect();
	EXPECT_EQ(1, notices);
	watch_churn(8 * MIB);
	EXPECT_EQ(0, finalized[0]);
	EXPECT_TRUE(GC_should_invoke_finalizers());
	ran = (size_t)GC_invoke_finalizers();
	EXPECT_EQ(finalized[0] + finalized[1], ran);
	EXPECT_NEARLY_ALL(finalized[0]);
	EXPECT_FALSE(GC_should_invoke_finalizers());
}

static void allocate_at_start(void)
{
	const size_t before = finalized[0];

	kept[0] = GC_malloc(50000);
	EXPECT_EQ(before, finalized[0]);
}

TEST(callback_that_allocates_runs_no_finalizer)
{
	GC_set_finalize_on_demand(1);
	drop_pairs(GC_register_finalizer, GC_register_finalizer, false);
	collect();
	GC_set_start_callback(allocate_at_start);
	GC_set_finalize_on_demand(0);
	collect();
	EXPECT_NEARLY_ALL(finalized[0]);
}

TEST(finalize_all_takes_the_living_too)
{
	for (size_t i = 0; i < CROWD; i++)
		kept[i] = item_new(GC_register_finalizer, 0, NULL);
	GC_finalize_all();
	EXPECT_EQ(CROWD, finalized[0]);
}

static size_t count_set(void *const *links)
{
	size_t set = 0;

	for (size_t i = 0; i < CROWD; i++)
		set += links[i] != NULL;
	return set;
}

TEST(long_link_outlasts_revival_and_short_one_does_not)
{
	void **links = GC_malloc_atomic(CROWD * sizeof(void *));

	GC_disable();
	for (size_t i = 0; i < CROWD; i++) {
		links[i] = watch(GC_malloc(2 * sizeof(void *)));
		GC_register_finalizer(links[i], revive, NULL, NULL, NULL);
		EXPECT_EQ(GC_SUCCESS, GC_register_long_link(&links[i], links[i]));
	}
	GC_enable();
	EXPECT_NEARLY_ALL_DIE();
	EXPECT_EQ(CROWD, count_set(links));
	for (size_t i = 0; i < CROWD; i++)
		kept[i] = NULL;
	collect();
	EXPECT_LE(count_set(links), 2 * STRAYS);
}

TEST(links_are_moved_and_unregistered)
{
	void **from = calloc(2 * CROWD, sizeof(void *)), **to = from + CROWD;

	watch_fill(kept, CROWD);
	for (size_t i = 0; i < CROWD; i++) {
		from[i] = to[i] = kept[i];
		EXPECT_EQ(GC_SUCCESS, GC_general_register_disappearing_link(&from[i], kept[i]));
	}
	collect();
	for (size_t i = 0; i < CROWD; i++) {
		EXPECT_EQ(GC_DUPLICATE, GC_general_register_disappearing_link(&from[i], kept[i]));
		EXPECT_EQ(GC_SUCCESS, GC_move_disappearing_link(&from[i], &to[i]));
		EXPECT_EQ(GC_NOT_FOUND, GC_move_disappearing_link(&from[i], &to[i]));
		EXPECT_EQ(0, GC_unregister_disappearing_link(&from[i]));
		if (i < CROWD / 2)
			EXPECT_EQ(1, GC_unregister_disappearing_link(&to[i]));
		kept[i] = NULL;
	}
	collect();
	EXPECT_EQ(CROWD, count_set(from));
	EXPECT_GE(count_set(to), CROWD / 2);
	EXPECT_LE(count_set(to), CROWD / 2 + STRAYS);
}

TEST(link_in_a_dead_object_does_not_clear_its_successor)
{
	void ***successors = GC_malloc(20 * CROWD * sizeof(*successors));

	watch_fill(kept, CROWD);
	for (size_t i = 0; i < CROWD; i++)
		GC_general_register_disappearing_link(GC_malloc_atomic(8), kept[i]);
	collect();
	for (size_t i = 0; i < 20 * CROWD; i++) {
		successors[i] = GC_malloc_atomic(8);
		*successors[i] = successors;
		kept[i % CROWD] = NULL;
	}
	EXPECT_NEARLY_ALL_DIE();
	for (size_t i = 0; i < 20 * CROWD; i++)
		ASSERT_EQ(successors, *successors[i]);
}

TEST_HARNESS_MAIN
