/* SPDX-License-Identifier: MIT */
/* Finalizers, and their place in the order that fallow/weak.h gives. */
#include <setjmp.h>

#include "selftests/refs/support/world.h"

FIXTURE_COLLECTIONS(finalizer, false);

static struct fallow_ref revived;
static size_t runs[MANY], deletions;

static void count(struct fallow_thread *caller, void *object, void *data)
{
	EXPECT_EQ(thread, caller);
	ASSERT_EQ(data, id_of((fallow_value)object));
	runs[(size_t)data]++;
}

static void revive(struct fallow_thread *caller, void *object, void *data)
{
	count(caller, object, data);
	revived = hold(object);
}

static struct cell *finalizable(size_t id, void (*finalize)(struct fallow_thread *, void *, void *))
{
	struct cell *cell = cell_new(id);

	ASSERT_EQ(0, fallow_finalizer_add(thread, cell, finalize, (void *)id));
	return cell;
}

TEST_F(finalizer, runs_once_for_each_unreachable_object_and_only_when_asked)
{
	for (size_t i = 0; i < MANY; i += 2) {
		finalizable(i, count);
		hold(finalizable(i + 1, count));
	}
	EXPECT_EQ(0, fallow_finalizers_run(thread));
	collect(variant->kind);
	EXPECT_EQ(0, runs[0]);
	EXPECT_EQ(MANY / 2, fallow_finalizers_run(thread));
	collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(0, fallow_finalizers_run(thread));
	for (size_t i = 0; i < MANY; i++)
		ASSERT_EQ(i % 2 == 0, runs[i]);
}

TEST_F(finalizer, queued_object_and_what_it_reaches_outlast_further_collections)
{
	finalizable(1, revive)->strong = (fallow_value)cell_new(2);
	collect(variant->kind);
	collect(FALLOW_COLLECT_YOUNG);
	collect(FALLOW_COLLECT_FULL);
	ASSERT_EQ(1, fallow_finalizers_run(thread));
	EXPECT_EQ(2, id_of(cell_of(revived)->strong));
}

TEST_F(finalizer, revived_object_is_finalized_again_only_if_it_asks)
{
	struct fallow_ref weak;

	finalizable(1, revive);
	collect(variant->kind);
	ASSERT_EQ(1, fallow_finalizers_run(thread));
	ASSERT_EQ(0, fallow_finalizer_add(thread, object_of(revived), revive, (void *)1));
	collect(variant->kind);
	EXPECT_EQ(0, fallow_finalizers_run(thread));
	fallow_ref_delete(thread, revived);
	collect(FALLOW_COLLECT_OLD);
	ASSERT_EQ(1, fallow_finalizers_run(thread));
	weak = watch(object_of(revived));
	fallow_ref_delete(thread, revived);
	collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0, fallow_finalizers_run(thread));
	EXPECT_TRUE(has_died(weak));
}

TEST_F(finalizer, objects_in_a_cycle_are_queued_together)
{
	struct cell *a = finalizable(1, count), *b = finalizable(2, count);

	a->strong = (fallow_value)b;
	b->strong = (fallow_value)a;
	collect(variant->kind);
	EXPECT_EQ(2, fallow_finalizers_run(thread));
}

TEST_F(finalizer, is_not_queued_for_the_value_of_a_live_key)
{
	struct cell *holder = cell_of(hold(cell_new(0)));

	holder->key = (fallow_value)holder;
	holder->value = (fallow_value)finalizable(1, count);
	collect(variant->kind);
	EXPECT_EQ(0, fallow_finalizers_run(thread));
}

TEST_F(finalizer, weak_slots_and_references_are_cleared_before_it_is_queued)
{
	struct cell *dying = finalizable(1, revive), *child = cell_new(2);
	const struct fallow_ref holder = hold(cell_new(0));
	const struct fallow_ref to_dying = watch(dying), to_child = watch(child);

	dying->strong = cell_of(holder)->weak = (fallow_value)child;
	collect(variant->kind);
	ASSERT_EQ(1, fallow_finalizers_run(thread));
	EXPECT_TRUE(has_died(to_dying));
	EXPECT_TRUE(has_died(to_child));
	EXPECT_EQ(CLEARED, fallow_load_weak(thread, &cell_of(holder)->weak));
	EXPECT_EQ(2, id_of(cell_of(revived)->strong));
}

TEST_F(finalizer, ephemeron_whose_key_it_keeps_is_not_cleared)
{
	const struct fallow_ref holder = hold(cell_new(0)), value = watch(cell_new(2));

	cell_of(holder)->key = (fallow_value)finalizable(1, revive);
	cell_of(holder)->value = fallow_decode(thread, value);
	collect(variant->kind);
	ASSERT_EQ(1, fallow_finalizers_run(thread));
	EXPECT_EQ(object_of(revived), fallow_load_weak(thread, &cell_of(holder)->key));
	EXPECT_EQ(2, id_of(fallow_load_weak(thread, &cell_of(holder)->value)));
	EXPECT_TRUE(has_died(value));
}

TEST_F(finalizer, kept_objects_weak_slots_are_cleared_only_if_their_targets_are_not_kept)
{
	struct cell *dying = finalizable(1, revive), *child = cell_new(2);

	dying->strong = dying->weak = (fallow_value)child;
	child->weak = child->key = (fallow_value)cell_new(3);
	child->value = (fallow_value)dying;
	collect(variant->kind);
	ASSERT_EQ(1, fallow_finalizers_run(thread));
	child = (struct cell *)cell_of(revived)->strong;
	EXPECT_EQ(child, fallow_load_weak(thread, &cell_of(revived)->weak));
	EXPECT_EQ(CLEARED, fallow_load_weak(thread, &child->weak));
	EXPECT_EQ(CLEARED, fallow_load_weak(thread, &child->value));
}

static void note_deletion(void *pointer)
{
	(void)pointer;
	deletions++;
}

TEST_F(finalizer, deleter_waits_until_the_object_has_been_finalized_and_died_again)
{
	ASSERT_NE(NULL, fallow_native_add(thread, finalizable(1, count), NULL, note_deletion, 1));
	collect(variant->kind);
	collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(1, fallow_finalizers_run(thread));
	EXPECT_EQ(0, deletions);
	collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(1, deletions);
}

static void allocate_and_collect(struct fallow_thread *caller, void *object, void *data)
{
	count(caller, object, data);
	if ((size_t)data < 10)
		finalizable((size_t)data + 10, allocate_and_collect);
	churn(2);
	collect(FALLOW_COLLECT_FULL);
}

TEST_F(finalizer, may_allocate_collect_and_add_others)
{
	for (size_t i = 0; i < 3; i++)
		finalizable(i, allocate_and_collect);
	collect(variant->kind);
	EXPECT_EQ(6, fallow_finalizers_run(thread));
}

static jmp_buf escape;

static void jump(struct fallow_thread *caller, void *object, void *data)
{
	count(caller, object, data);
	longjmp(escape, 1);
}

TEST_F(finalizer, may_longjmp_and_leave_the_rest_queued)
{
	for (size_t i = 0; i < 3; i++)
		finalizable(i, jump);
	collect(variant->kind);
	(void)setjmp(escape);
	EXPECT_EQ(0, fallow_finalizers_run(thread));
	for (size_t i = 0; i < 3; i++)
		EXPECT_EQ(1, runs[i]);
}

TEST_F(finalizer, does_not_run_when_the_heap_is_destroyed)
{
	finalizable(0, count);
	collect(variant->kind);
	finalizable(1, count);
	world_close();
	EXPECT_EQ(0, runs[0] + runs[1]);
}

TEST_HARNESS_MAIN
