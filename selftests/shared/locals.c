/* SPDX-License-Identifier: MIT */
/* Pointers between the shared heap and its local heaps. */
#include "selftests/shared/support/team.h"

#define NODES (MIB / sizeof(struct node))
#define STEP 16
#define HELD (NODES / STEP)

FIXTURE(local)
{
	struct fallow_heap *heap;
	struct fallow_thread *thread;
	bool barrier_free;
};

FIXTURE_VARIANT(local)
{
	bool barrier_free;
};

FIXTURE_VARIANT_ADD(local, barriers){ false };
FIXTURE_VARIANT_ADD(local, barrier_free){ true };
FIXTURE_VARIANT_ADD_WITH(local, untracked, .env = { "FALLOW_TRACKING=off" }){ true };

static fallow_value roots[3];

FIXTURE_SETUP(local)
{
	TEAM_OPEN(.limit = 0);
	self->barrier_free = variant->barrier_free;
	self->heap = TEAM_LOCAL_HEAP(.barrier_free = variant->barrier_free);
	self->thread = team_attach(self->heap);
	ASSERT_EQ(0, fallow_add_roots(self->thread, roots, ARRAY_SIZE(roots)));
}

static void store(const FIXTURE_DATA(local) * self, void *holder, fallow_value *slot, void *target)
{
	if (self->barrier_free)
		*slot = (fallow_value)target;
	else
		fallow_store(self->thread, holder, slot, (fallow_value)target);
}

static void hold_vector(const FIXTURE_DATA(local) * self, size_t root,
			const struct fallow_class *type, size_t length)
{
	roots[root] = (fallow_value)fallow_allocate_array(self->thread, type, length);
	ASSERT_NE(0, roots[root]);
}

static size_t number_in(fallow_value value)
{
	ASSERT_EQ(world.node, fallow_class_of((void *)value));
	return ((const struct node *)value)->number;
}

TEST_F(local, idle_heap_keeps_shared_objects_from_old_and_young_holders)
{
	struct vector *vector;
	struct node *node;

	hold_vector(self, 0, world.vector, REGION);
	roots[1] = (fallow_value)team_node(self->thread, 0);
	ASSERT_EQ(0, fallow_collect(self->thread, FALLOW_COLLECT_OLD));
	roots[2] = (fallow_value)team_node(self->thread, 0);
	node = team_node(world.thread, 10);
	vector = (struct vector *)roots[0];
	store(self, vector, &vector->slots[REGION - 1], node);
	for (size_t i = 1; i <= 2; i++) {
		node = team_node(world.thread, 10 + i);
		store(self, (void *)roots[i], &((struct node *)roots[i])->next, node);
	}
	fallow_detach(self->thread);
	world_collect_each();
	EXPECT_EQ(3, world_count(world.node));
	EXPECT_EQ(10, number_in(vector->slots[REGION - 1]));
	EXPECT_EQ(11, number_in(((struct node *)roots[1])->next));
	EXPECT_EQ(12, number_in(((struct node *)roots[2])->next));
	roots[1] = 0;
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(2, world_count(world.node));
	fallow_heap_destroy(self->heap);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0, world_count(world.node));
}

/* Root 0 holds one in STEP of many shared nodes, and root 1 refers weakly to them all. */
static void scatter(const FIXTURE_DATA(local) * self)
{
	hold_vector(self, 0, world.vector, HELD);
	hold_vector(self, 1,
		    WORLD_CLASS(.fixed_size = sizeof(struct vector), .element_size = 8,
				.element.weak = 1),
		    NODES);
	ASSERT_EQ(0, fallow_collect(self->thread, FALLOW_COLLECT_OLD));
	for (size_t i = 0; i < NODES; i++) {
		struct node *node = team_node(world.thread, i);
		struct vector *strong = (void *)roots[0], *weak = (void *)roots[1];

		store(self, weak, &weak->slots[i], node);
		if (i % STEP == 0)
			store(self, strong, &strong->slots[i / STEP], node);
	}
}

static void *scattered(size_t index)
{
	return (void *)((const struct vector *)roots[0])->slots[index];
}

TEST_F(local, compaction_updates_slots_roots_and_references)
{
	struct fallow_ref refs[4];
	const void *before;

	scatter(self);
	before = scattered(HELD / 2);
	roots[2] = (fallow_value)before;
	for (enum fallow_ref_kind kind = 0; kind <= FALLOW_REF_WEAK; kind++)
		refs[kind] = fallow_ref_add(self->thread, kind, roots[2]);
	world_collect(FALLOW_COLLECT_FULL);
	fallow_verify(world.thread);
	EXPECT_NE(before, scattered(HELD / 2));
	EXPECT_EQ(REGION, world_stats().committed_bytes);
	EXPECT_EQ(scattered(HELD / 2), roots[2]);
	for (enum fallow_ref_kind kind = 0; kind <= FALLOW_REF_WEAK; kind++)
		EXPECT_EQ(roots[2], fallow_decode(self->thread, refs[kind]));
	for (size_t i = 0; i < NODES; i++)
		ASSERT_EQ(i % STEP ? NULL : scattered(i / STEP),
			  ((const struct vector *)roots[1])->slots[i]);
	for (size_t i = 0; i < HELD; i++)
		ASSERT_EQ(i * STEP, number_in((fallow_value)scattered(i)));
}

TEST_F(local, holders_are_still_found_after_their_own_heap_is_compacted)
{
	hold_vector(self, 0, world.vector, NODES);
	for (size_t i = 0; i < NODES; i++) {
		struct node *holder;

		world_keep(0, i % STEP ? NULL : team_node(world.thread, i));
		holder = team_node(self->thread, i);
		holder->next = world.roots[0];
		store(self, (void *)roots[0], &((struct vector *)roots[0])->slots[i], holder);
	}
	ASSERT_EQ(0, fallow_collect(self->thread, FALLOW_COLLECT_OLD));
	for (size_t i = 0; i < NODES; i++) {
		if (i % STEP)
			store(self, (void *)roots[0], &((struct vector *)roots[0])->slots[i], NULL);
	}
	ASSERT_EQ(0, fallow_collect(self->thread, FALLOW_COLLECT_FULL));
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(HELD, world_count(world.node));
	for (size_t i = 0; i < NODES; i += STEP)
		ASSERT_EQ(i, number_in(((struct node *)scattered(i))->next));
}

TEST_F(local, ephemeron_with_a_shared_key_lasts_as_long_as_the_key)
{
	const struct fallow_class *type =
		WORLD_CLASS(.fixed_size = sizeof(struct node),
			    .fixed.ephemerons = FALLOW_SLOT(struct node, next));
	struct node *pair = fallow_allocate_in(self->thread, type, 0, FALLOW_SPACE_NON_MOVABLE, 0);

	ASSERT_NE(NULL, pair);
	roots[0] = (fallow_value)pair;
	world_keep(0, team_node(world.thread, 1));
	store(self, pair, &pair->next, world_root(0));
	store(self, pair, &pair->other, team_node(world.thread, 2));
	world_collect_each();
	EXPECT_EQ(world.roots[0], pair->next);
	EXPECT_EQ(2, number_in(pair->other));
	world_keep(0, NULL);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0, pair->next | pair->other);
	EXPECT_EQ(0, world_count(world.node));
}

TEST_F(local, instances_keep_a_shared_class_object_alive)
{
	struct fallow_class *type = WORLD_CLASS(.fixed_size = 16);

	world_keep(0, world_node(7, FALLOW_SPACE_NON_MOVABLE));
	ASSERT_EQ(0, fallow_class_set_object(world.thread, type, world_root(0), NULL));
	roots[0] = (fallow_value)fallow_allocate(self->thread, type);
	world_keep(0, NULL);
	world_collect_each();
	EXPECT_EQ(1, world_count(world.node));
	roots[0] = 0;
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(0, world_count(world.node));
}

TEST_F_ABORT(local, verifier_names_a_shared_object_that_points_into_it,
	     "the slot at offset 16 of the node at *in a local heap")
{
	struct node *holder = world_keep(0, world_node(0, FALLOW_SPACE_NON_MOVABLE));

	roots[0] = (fallow_value)team_node(self->thread, 0);
	fallow_store(world.thread, holder, &holder->other, roots[0]);
	fallow_verify(world.thread);
}

TEST_WITH(verifier_names_a_missed_barrier, .signal = SIGABRT,
	  .message = "fallow: *offset 8 of the node*which is shared: a write barrier was missed")
{
	struct fallow_thread *local;
	struct node *target;

	TEAM_OPEN(.limit = 0);
	local = team_attach(TEAM_LOCAL_HEAP(.limit = 0));
	ASSERT_EQ(0, fallow_add_roots(local, roots, 1));
	roots[0] = (fallow_value)team_node(local, 0);
	ASSERT_EQ(0, fallow_collect(local, FALLOW_COLLECT_OLD));
	target = team_node(world.thread, 0);
	((struct node *)roots[0])->next = (fallow_value)target;
	fallow_verify(world.thread);
}

TEST_HARNESS_MAIN
