/* SPDX-License-Identifier: MIT */
/* Shrinking an array, and changing an object's class. */
#include "selftests/heap/support/cycles.h"

FIXTURE(object){};

FIXTURE_VARIANT(object)
{
	enum fallow_space space;
};

FIXTURE_VARIANT_ADD(object, young){ FALLOW_SPACE_YOUNG };
FIXTURE_VARIANT_ADD(object, old){ FALLOW_SPACE_OLD };
FIXTURE_VARIANT_ADD(object, non_movable){ FALLOW_SPACE_NON_MOVABLE };

static void fill_with_young_nodes(size_t length)
{
	for (size_t i = 0; i < length; i++) {
		const struct node *node = world_node(i, FALLOW_SPACE_YOUNG);
		struct vector *vector = world_root(0);

		fallow_store(world.thread, vector, &vector->slots[i], (fallow_value)node);
	}
}

TEST_F(object, shrunk_array_keeps_its_head_and_hash_and_lets_the_rest_go)
{
	static const size_t lengths[] = { 11, 1000, 100000 };

	WORLD_OPEN();
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		const uint64_t hash = fallow_object_hash(
			world_keep(0, world_new(world.vector, lengths[i], variant->space)));

		for (size_t length = lengths[i]; length > 5; length /= 2) {
			const struct vector *vector;

			fill_with_young_nodes(length);
			ASSERT_EQ(0, fallow_shrink(world.thread, world_root(0), length / 2));
			fallow_verify(world.thread);
			world_collect_each();
			vector = world_root(0);
			ASSERT_EQ(length / 2, vector->array.length);
			EXPECT_EQ(length / 2 - 1,
				  ((struct node *)vector->slots[length / 2 - 1])->number);
			EXPECT_EQ(length / 2, world_count(world.node));
			EXPECT_EQ(hash, fallow_object_hash(world_root(0)));
		}
	}
}

/* A fill that the pager has begun could bring a unit back. */
TEST_WITH(huge_array_gives_its_tail_back_at_once, .env = { "FALLOW_PAGER=off" })
{
	struct bytes *bytes;

	WORLD_OPEN();
	bytes = world_keep(0, world_new(world.bytes, 16 * MIB, FALLOW_SPACE_YOUNG));
	pattern_fill(bytes->data, 16 * MIB, 1);
	ASSERT_EQ(0, fallow_shrink(world.thread, bytes, 64));
	EXPECT_EQ(0, process_resident_in((char *)bytes + 4 * MIB, 8 * MIB));
	world_collect_each();
	EXPECT_TRUE(pattern_holds(((struct bytes *)world_root(0))->data, 64, 1));
}

static void expect_refusal(int result, const char *message)
{
	EXPECT_EQ(-EINVAL, result);
	EXPECT_MATCH(message, fallow_last_error(world.thread)->message);
}

TEST(what_cannot_be_done_is_refused_with_its_cause)
{
	void *bytes, *constant;

	WORLD_OPEN();
	constant = world_new(world.bytes, 8, FALLOW_SPACE_READ_ONLY);
	bytes = world_new(world.bytes, 8, FALLOW_SPACE_NON_MOVABLE);
	expect_refusal(fallow_shrink(world.thread, bytes, 9), "*does not have 9 elements");
	expect_refusal(fallow_shrink(world.thread, constant, 1), "*read-only*");
	expect_refusal(fallow_object_set_class(world.thread, bytes, world.vector),
		       "*sizes or alignments differ");
	expect_refusal(fallow_object_set_class(world.thread, constant, world.bytes), "*read-only");
	expect_refusal(fallow_shrink(world.thread, world_node(0, FALLOW_SPACE_YOUNG), 0),
		       "*does not have 0 elements");
}

/* The object in root @index becomes a node, and the only way to a young one. */
static void evaluate_thunk(size_t index)
{
	const uint64_t hash = fallow_object_hash(world_root(index));
	struct node *thunk, *value;

	ASSERT_EQ(0, fallow_object_set_class(world.thread, world_root(index), world.node));
	value = world_node(42, FALLOW_SPACE_YOUNG);
	thunk = world_root(index);
	fallow_store(world.thread, thunk, &thunk->next, (fallow_value)value);
	world_collect_each();
	thunk = world_root(index);
	EXPECT_EQ(world.node, fallow_class_of(thunk));
	EXPECT_EQ(42, ((struct node *)thunk->next)->number);
	EXPECT_EQ(hash, fallow_object_hash(thunk));
}

TEST_F(object, leaf_may_become_an_object_with_slots)
{
	WORLD_OPEN();
	world_keep(0, world_new(WORLD_CLASS(.fixed_size = sizeof(struct node)), 0, variant->space));
	evaluate_thunk(0);
}

TEST_F(object, words_that_are_slots_no_longer_are_not_followed)
{
	struct node *node;

	WORLD_OPEN();
	node = world_keep(0, world_node(0, variant->space));
	ASSERT_EQ(0, fallow_object_set_class(world.thread, node,
					     WORLD_CLASS(.fixed_size = sizeof(struct node))));
	node->next = 0xdead0;
	world_collect_each();
	EXPECT_EQ(0xdead0, ((struct node *)world_root(0))->next);
}

TEST(layout_may_change_during_a_concurrent_cycle)
{
	cycles_open((struct fallow_heap_options){ 0 });
	world_keep(CYCLES_FREE_ROOT,
		   world_new(WORLD_CLASS(.fixed_size = sizeof(struct node)), 0, FALLOW_SPACE_OLD));
	cycles_enter(FALLOW_PHASE_MARKING);
	evaluate_thunk(CYCLES_FREE_ROOT);
}

TEST(word_that_becomes_a_slot_during_a_concurrent_cycle_keeps_its_object)
{
	struct node *thunk;

	cycles_open((struct fallow_heap_options){ 0 });
	thunk = world_keep(CYCLES_FREE_ROOT,
			   world_new(WORLD_CLASS(.fixed_size = sizeof(struct node)), 0,
				     FALLOW_SPACE_NON_MOVABLE));
	cycles_enter(FALLOW_PHASE_MARKING);
	thunk->next = (fallow_value)world_node(42, FALLOW_SPACE_YOUNG);
	ASSERT_EQ(0, fallow_object_set_class(world.thread, thunk, world.node));
	world_collect_each();
	EXPECT_EQ(42, ((struct node *)thunk->next)->number);
}

TEST(array_with_remembered_slots_may_get_a_callback)
{
	struct vector *vector;

	WORLD_OPEN();
	vector = world_keep(0, world_new(world.vector, 1000, FALLOW_SPACE_NON_MOVABLE));
	world_collect(FALLOW_COLLECT_YOUNG);
	fill_with_young_nodes(3);
	ASSERT_EQ(0, fallow_object_set_class(world.thread, vector,
					     WORLD_CLASS(.fixed_size = sizeof(struct vector),
							 .element_size = sizeof(fallow_value),
							 .trace = world_trace_vector)));
	world_collect_each();
	EXPECT_EQ(2, ((struct node *)vector->slots[2])->number);
}

TEST_F(object, huge_arrays_that_have_shrunk_count_at_their_new_size)
{
	WORLD_OPEN(.limit = 16 * MIB);
	world_keep(0, world_new(world.vector, 100, FALLOW_SPACE_NON_MOVABLE));
	for (size_t i = 0; i < 100; i++) {
		struct bytes *bytes = world_new(world.bytes, MIB, variant->space);
		struct vector *all = world_root(0);

		pattern_fill(bytes->data, 16, i);
		ASSERT_EQ(0, fallow_shrink(world.thread, bytes, 16));
		fallow_store(world.thread, all, &all->slots[i], (fallow_value)bytes);
	}
	world_collect_each();
	for (size_t i = 0; i < 100; i++)
		EXPECT_TRUE(pattern_holds(
			((struct bytes *)((struct vector *)world_root(0))->slots[i])->data, 16, i));
}

TEST_F(object, verifier_passes_a_dead_slice_of_what_was_cut_off)
{
	struct bytes *bytes;
	struct node *slice;

	WORLD_OPEN();
	world_keep(0, world_new(world.bytes, 1000, variant->space));
	slice = world_new(WORLD_CLASS(.fixed_size = sizeof(struct node),
				      .fixed_pointers.interior = FALLOW_SLOT(struct node, next)),
			  0, FALLOW_SPACE_YOUNG);
	bytes = world_root(0);
	slice->next = (uintptr_t)&bytes->data[500];
	ASSERT_EQ(0, fallow_shrink(world.thread, bytes, 10));
	fallow_verify(world.thread);
	world_collect_each();
	EXPECT_EQ(10, ((struct bytes *)world_root(0))->array.length);
}

TEST_HARNESS_MAIN
