/* SPDX-License-Identifier: MIT */
/* Root ranges, the root callback, pins and iteration. */
#include <string.h>

#include "selftests/heap/support/world.h"

/* As a JIT would have them: a frame's slot, a pointer past it, and an unaligned immediate. */
struct frame {
	fallow_value base;
	uintptr_t derived;
	char code[1 + sizeof(fallow_value)];
};

FIXTURE(roots)
{
	struct frame frame;
};

static void visit_frame(struct fallow_visitor *visitor, void *data)
{
	struct frame *frame = data;
	fallow_value embedded;

	fallow_visit_derived(visitor, frame->base, &frame->derived);
	fallow_visit(visitor, &frame->base);
	memcpy(&embedded, frame->code + 1, sizeof(embedded));
	embedded = fallow_visit_value(visitor, embedded);
	memcpy(frame->code + 1, &embedded, sizeof(embedded));
}

FIXTURE_SETUP(roots)
{
	WORLD_OPEN(.visit_roots = visit_frame, .data = &self->frame);
}

TEST_F(roots, range_keeps_as_many_slots_as_were_last_added)
{
	fallow_value slots[3] = { 0 };

	ASSERT_EQ(0, fallow_add_roots(world.thread, slots, 3));
	for (size_t i = 0; i < 3; i++)
		slots[i] = (fallow_value)world_node(i, FALLOW_SPACE_YOUNG);
	world_collect_each();
	for (size_t i = 0; i < 3; i++)
		EXPECT_EQ(i, ((struct node *)slots[i])->number);
	ASSERT_EQ(0, fallow_add_roots(world.thread, slots, 1));
	world_collect_each();
	EXPECT_EQ(1, world_count(world.node));
	EXPECT_EQ(0, fallow_remove_roots(world.thread, slots));
	EXPECT_EQ(-ENOENT, fallow_remove_roots(world.thread, slots));
	world_collect_each();
	EXPECT_EQ(0, world_count(world.node));
}

/* Under stress a young and a full collection both move all that they can. */
TEST_F_WITH(roots, derived_pointer_follows_its_base, .env = { "FALLOW_STRESS=1000" })
{
	self->frame.base = (fallow_value)world_node(5, FALLOW_SPACE_YOUNG);
	self->frame.derived = self->frame.base + MIB + 3;
	for (enum fallow_collection kind = 0; kind <= FALLOW_COLLECT_FULL; kind += 2) {
		const fallow_value before = self->frame.base;

		world_collect(kind);
		EXPECT_NE(before, self->frame.base);
		EXPECT_EQ(self->frame.base + MIB + 3, self->frame.derived);
		EXPECT_EQ(5, ((struct node *)self->frame.base)->number);
	}
}

TEST_F_WITH(roots, embedded_reference_is_kept_and_updated, .env = { "FALLOW_STRESS=1000" })
{
	const struct node *node = world_node(5, FALLOW_SPACE_YOUNG);

	memcpy(self->frame.code + 1, &node, sizeof(fallow_value));
	for (enum fallow_collection kind = 0; kind <= FALLOW_COLLECT_FULL; kind += 2) {
		const struct node *before = node;

		world_collect(kind);
		memcpy(&node, self->frame.code + 1, sizeof(fallow_value));
		EXPECT_NE(before, node);
		EXPECT_EQ(5, node->number);
	}
}

TEST_F_WITH(roots, pins_are_counted, .env = { "FALLOW_STRESS=1000" })
{
	struct node *node = world_node(5, FALLOW_SPACE_YOUNG);

	ASSERT_EQ(0, fallow_pin(world.thread, node));
	ASSERT_EQ(0, fallow_pin(world.thread, node));
	fallow_unpin(world.thread, node);
	world_collect_each();
	EXPECT_EQ(5, node->number);
	fallow_unpin(world.thread, node);
	world_collect_each();
	EXPECT_EQ(0, world_count(world.node));
}

TEST_F_ABORT(roots, unpinning_too_often_is_reported, "the node at * is not pinned")
{
	fallow_unpin(world.thread, world_node(0, FALLOW_SPACE_YOUNG));
}

TEST_F(roots, root_or_pin_that_cannot_be_recorded_is_refused)
{
	static fallow_value slots[1000];
	int result = 0;

	fallow_inject(INJECT_MALLOC, 1, ENOMEM);
	EXPECT_EQ(-ENOMEM, fallow_pin(world.thread, world_node(0, FALLOW_SPACE_YOUNG)));
	for (size_t i = 0; i < ARRAY_SIZE(slots) && !result; i++)
		result = fallow_add_roots(world.thread, &slots[i], 1);
	EXPECT_EQ(-ENOMEM, result);
}

TEST_F(roots, iteration_finds_every_object_in_every_space)
{
	static const enum fallow_space spaces[] = { FALLOW_SPACE_YOUNG, FALLOW_SPACE_OLD,
						    FALLOW_SPACE_NON_MOVABLE,
						    FALLOW_SPACE_READ_ONLY };

	fallow_forbid_collection(world.thread);
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		list_grow(i, 20000, spaces[i]);
		world_new(world.bytes, REGION, spaces[i]);
		world_new(world.bytes, 40 * KIB, spaces[i]);
	}
	EXPECT_EQ(80000, world_count(world.node));
	EXPECT_EQ(8, world_count(world.bytes));
	fallow_allow_collection(world.thread);
	world_collect_each();
	EXPECT_EQ(80000, world_count(world.node));
	EXPECT_EQ(2, world_count(world.bytes));
}

static bool count_down(void *object, void *left)
{
	(void)object;
	return --*(int *)left;
}

TEST_F(roots, iteration_stops_when_told)
{
	int left = 3;

	list_grow(0, 20000, FALLOW_SPACE_YOUNG);
	fallow_iterate(world.thread, count_down, &left);
	EXPECT_EQ(0, left);
}

static bool allocate_one(void *object, void *data)
{
	(void)object;
	(void)data;
	return fallow_allocate(world.thread, world.node);
}

TEST_F_ABORT(roots, allocating_while_iterating_is_reported, "allocated an object of class node")
{
	world_node(0, FALLOW_SPACE_YOUNG);
	fallow_iterate(world.thread, allocate_one, NULL);
}

TEST_HARNESS_MAIN
