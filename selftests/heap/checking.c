/* SPDX-License-Identifier: MIT */
/* FALLOW_VERIFY, FALLOW_STRESS and fallow_verify() find the mistakes of an embedder. */
#include <string.h>

#include "selftests/heap/support/world.h"

FIXTURE(check){};

FIXTURE_SETUP(check)
{
	WORLD_OPEN(0);
}

static void *old_object(const struct fallow_class *type, size_t length)
{
	world_keep(0, world_new(type, length, FALLOW_SPACE_YOUNG));
	world_collect(FALLOW_COLLECT_YOUNG);
	return world_root(0);
}

TEST_F_WITH(check, missed_barrier_is_named_at_the_next_collection, .env = { "FALLOW_VERIFY=on" },
	    .signal = SIGABRT,
	    .message = "fallow: the slot at offset 16 of the node at 0x*barrier was missed*")
{
	struct node *node = old_object(world.node, 0);

	node->other = (fallow_value)world_node(0, FALLOW_SPACE_YOUNG);
	world_litter(64 * MIB);
}

TEST_F_ABORT(check, missed_barrier_is_named_beside_a_store_that_had_one,
	     "offset 816 of the vector at 0x*barrier was missed")
{
	struct vector *vector = old_object(world.vector, 100000);

	fallow_store(world.thread, vector, &vector->slots[99999],
		     (fallow_value)world_node(0, FALLOW_SPACE_YOUNG));
	vector->slots[100] = vector->slots[99999];
	fallow_verify(world.thread);
}

TEST_F_ABORT(check, pointer_into_an_object_is_named, "offset 8 of the node*is not an object")
{
	struct node *node = old_object(world.node, 0);

	node->next = (fallow_value)&node->other;
	fallow_verify(world.thread);
}

TEST_F_ABORT(check, pointer_kept_across_a_collection_is_named, "among the roots")
{
	struct node *node = world_node(0, FALLOW_SPACE_YOUNG);

	world_collect(FALLOW_COLLECT_YOUNG);
	world_keep(0, node);
	fallow_verify(world.thread);
}

TEST_F_ABORT(check, reference_to_another_heap_is_named, "not in its heap")
{
	struct node *foreign = world_node(0, FALLOW_SPACE_OLD);

	WORLD_OPEN(0);
	world_node(0, FALLOW_SPACE_OLD)->next = (fallow_value)foreign;
	fallow_verify(world.thread);
}

TEST_F_WITH(check, stress_collects_every_nth_allocation, .env = { "FALLOW_STRESS=10" })
{
	list_grow(0, 1000, FALLOW_SPACE_YOUNG);
	EXPECT_EQ(100, world_stats().young_collections + world_stats().old_collections);
	EXPECT_LT(0, world_stats().old_collections);
	EXPECT_EQ(100, world_stats().full_collections);
	EXPECT_EQ(1000, list_check(0, 1));
}

TEST_F_WITH(check, stress_moves_an_old_object_every_time, .env = { "FALLOW_STRESS=1" })
{
	world_keep(0, world_node(5, FALLOW_SPACE_OLD));
	for (size_t i = 0; i < 100; i++) {
		const struct node *before = world_root(0);

		world_node(0, FALLOW_SPACE_YOUNG);
		ASSERT_NE(before, world_root(0));
	}
}

static void verify_after_changing_a_length(enum fallow_space space, size_t length)
{
	struct bytes *bytes = world_keep(0, world_new(world.bytes, 1000, space));

	memset(bytes->data, 'a', 1000);
	world_keep(1, world_node(0, space));
	bytes->array.length = length;
	fallow_verify(world.thread);
}

TEST_F_ABORT(check, shortened_young_array_is_named, "has the length 10, *fallow_shrink()")
{
	verify_after_changing_a_length(FALLOW_SPACE_YOUNG, 10);
}

TEST_F_ABORT(check, shortened_old_array_is_named, "has the length 10, *fallow_shrink()")
{
	verify_after_changing_a_length(FALLOW_SPACE_OLD, 10);
}

TEST_F_ABORT(check, slightly_lengthened_array_is_named, "has the length 1032, *fallow_shrink()")
{
	verify_after_changing_a_length(FALLOW_SPACE_YOUNG, 1032);
}

TEST_F_ABORT(check, wild_length_is_named, "has the length 1099511627776, *fallow_shrink()")
{
	verify_after_changing_a_length(FALLOW_SPACE_OLD, (size_t)1 << 40);
}

TEST_F_WITH(check, stress_poisons_what_moved, .env = { "FALLOW_STRESS=1000" })
{
	world_keep(0, world_node(5, FALLOW_SPACE_YOUNG));
	for (enum fallow_collection kind = 0; kind <= FALLOW_COLLECT_FULL; kind += 2) {
		const struct node *stale = world_root(0);

		fallow_request_collection(world.heap, kind);
		fallow_safepoint(world.thread);
		EXPECT_EQ(0xdbdbdbdbdbdbdbdb, stale->number);
		EXPECT_EQ(5, ((struct node *)world_root(0))->number);
	}
}

TEST_F_WITH(check, stress_poisons_what_died_beside_a_survivor, .env = { "FALLOW_STRESS=1000" })
{
	const struct node *stale = world_node(5, FALLOW_SPACE_NON_MOVABLE);

	world_keep(0, world_node(6, FALLOW_SPACE_NON_MOVABLE));
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0xdbdbdbdbdbdbdbdb, stale->number);
}

TEST_HARNESS_MAIN
