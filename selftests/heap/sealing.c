/* SPDX-License-Identifier: MIT */
/* The read-only space, before and after it is sealed. */
#include <stdio.h>

#include "selftests/harness/spawn.h"
#include "selftests/heap/support/world.h"

FIXTURE(read_only)
{
	struct node *node;
};

FIXTURE_SETUP(read_only)
{
	WORLD_OPEN(0);
	list_grow(0, 20000, FALLOW_SPACE_READ_ONLY);
	self->node = world_root(0);
}

static void seal(void)
{
	ASSERT_EQ(0, fallow_seal_read_only(world.thread, NULL));
}

static void write_to_the_root(void)
{
	signal(SIGSEGV, SIG_DFL);
	((volatile struct node *)world_root(0))->number = 0;
}

TEST_F(read_only, write_faults_once_sealed)
{
	EXPECT_EQ(0, spawn_fork(write_to_the_root));
	seal();
	EXPECT_EQ(-SIGSEGV, spawn_fork(write_to_the_root));
}

TEST_F(read_only, huge_object_is_sealed_too)
{
	world_keep(0, world_new(world.bytes, MIB, FALLOW_SPACE_READ_ONLY));
	seal();
	EXPECT_EQ(-SIGSEGV, spawn_fork(write_to_the_root));
}

TEST_F(read_only, sealed_objects_can_be_hashed_pinned_and_collected_around)
{
	const uint64_t hash = fallow_object_hash(self->node);

	seal();
	EXPECT_NE(hash, fallow_object_hash((void *)self->node->next));
	ASSERT_EQ(0, fallow_pin(world.thread, self->node));
	list_grow(0, 1000, FALLOW_SPACE_YOUNG);
	world_collect_each();
	EXPECT_EQ(21000, list_check(0, 1));
	EXPECT_EQ(hash, fallow_object_hash(self->node));
}

TEST_F(read_only, reference_to_a_mortal_object_is_refused_with_its_slot)
{
	for (enum fallow_space space = 0; space <= FALLOW_SPACE_NON_MOVABLE; space++) {
		struct node *mortal = world_node(0, space);
		struct fallow_error error = { 0 };
		char expected[128];

		fallow_store(world.thread, self->node, &self->node->other, (fallow_value)mortal);
		snprintf(expected, sizeof(expected), "*offset 16 of the node at %p refers to %p*",
			 (void *)self->node, (void *)mortal);
		EXPECT_EQ(-EINVAL, fallow_seal_read_only(world.thread, &error));
		EXPECT_MATCH(expected, error.message);
		fallow_store(world.thread, self->node, &self->node->other, 0);
	}
	seal();
}

TEST_F(read_only, later_objects_are_writable_until_the_next_seal)
{
	seal();
	list_grow(0, 1000, FALLOW_SPACE_READ_ONLY);
	EXPECT_EQ(21000, list_check(0, 1));
	seal();
	EXPECT_EQ(-SIGSEGV, spawn_fork(write_to_the_root));
}

TEST_F(read_only, failure_to_protect_is_reported_and_can_be_retried)
{
	struct fallow_error error = { 0 };

	fallow_inject(INJECT_MPROTECT, 2, ENOMEM);
	EXPECT_EQ(-ENOMEM, fallow_seal_read_only(world.thread, &error));
	EXPECT_MATCH("cannot protect*", error.message);
	fallow_inject(INJECT_MPROTECT, 0, 0);
	seal();
	EXPECT_EQ(-SIGSEGV, spawn_fork(write_to_the_root));
}

TEST_HARNESS_MAIN
