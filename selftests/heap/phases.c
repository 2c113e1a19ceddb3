/* SPDX-License-Identifier: MIT */
/* What the embedder may do in each phase of a concurrent cycle; and evacuation in slices. */
#include "selftests/harness/spawn.h"
#include "selftests/heap/support/cycles.h"

#define ROOT CYCLES_FREE_ROOT
#define SPARSE_NODES (64 * MIB / sizeof(struct node))
#define KEPT_ONE_IN 16

/* Leaves a list in many blocks that are nearly empty. */
static void fragment(void)
{
	ASSERT_EQ(SPARSE_NODES, list_grow(ROOT, SPARSE_NODES, FALLOW_SPACE_OLD));
	list_thin(ROOT, KEPT_ONE_IN);
	cycles.stops = 0;
}

static void expect_lists(void)
{
	EXPECT_EQ(CYCLES_NODES, list_check(0, 1));
	EXPECT_EQ(SPARSE_NODES / KEPT_ONE_IN, list_check(ROOT, KEPT_ONE_IN));
	fallow_verify(world.thread);
}

FIXTURE(amid){};

FIXTURE_VARIANT(amid)
{
	enum fallow_phase phase;
	bool is_shared;
};

FIXTURE_VARIANT_ADD(amid, marking){ FALLOW_PHASE_MARKING, false };
FIXTURE_VARIANT_ADD(amid, evacuating){ FALLOW_PHASE_EVACUATING, false };
FIXTURE_VARIANT_ADD(amid, sweeping){ FALLOW_PHASE_SWEEPING, false };
FIXTURE_VARIANT_ADD(amid, shared_marking){ FALLOW_PHASE_MARKING, true };

FIXTURE_SETUP(amid)
{
	cycles_open(
		(struct fallow_heap_options){ .mark_threads = 2, .is_shared = variant->is_shared });
	fragment();
	cycles_enter(variant->phase);
}

TEST_F(amid, old_collection_leaves_no_garbage)
{
	world_keep(1, NULL);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(FALLOW_PHASE_IDLE, cycles.phase);
	EXPECT_EQ(CYCLES_NODES + SPARSE_NODES / KEPT_ONE_IN, world_count(world.node));
	cycles_run();
	expect_lists();
}

static void go_on(void)
{
	cycles_run();
	expect_lists();
}

TEST_F(amid, parent_and_child_of_a_fork_go_on)
{
	EXPECT_EQ(0, spawn_fork(go_on));
	go_on();
}

TEST_F(amid, heap_is_dumped_saved_and_iterated)
{
	const struct fallow_snapshot_options options = { .size = sizeof(options),
							 .classes = &world.node,
							 .class_count = 1 };
	const struct fallow_snapshot_root root = { "list",
						   fallow_handle(world.thread, world.roots[ROOT]) };
	const struct fallow_snapshot *snapshot;

	EXPECT_LE(CYCLES_NODES + SPARSE_NODES / KEPT_ONE_IN, world_count(world.node));
	EXPECT_EQ(0, fallow_heap_dump(world.thread, "dump", NULL));
	ASSERT_EQ(0, fallow_snapshot_save(world.thread, "file", &root, 1, NULL, NULL));
	snapshot = fallow_snapshot_open(world.thread, "file", &options, NULL);
	ASSERT_NE(NULL, snapshot);
	ASSERT_EQ(0, fallow_snapshot_find(snapshot, "list", &world.roots[ROOT + 1]));
	go_on();
	EXPECT_EQ(SPARSE_NODES / KEPT_ONE_IN, list_check(ROOT + 1, KEPT_ONE_IN));
}

/* The next heap gets the same blocks, and so any marks that have been left in them. */
TEST_F(amid, heap_is_destroyed)
{
	world_close();
	WORLD_OPEN(0);
	list_grow(0, SPARSE_NODES, FALLOW_SPACE_OLD);
	world_collect_each();
	EXPECT_EQ(SPARSE_NODES, list_check(0, 1));
}

static void run_until_compact(void)
{
	for (size_t i = 0; i < 8; i++)
		cycles_run();
	EXPECT_GT(SPARSE_NODES * sizeof(struct node), world_stats().committed_bytes);
}

TEST(fragmented_heap_shrinks_with_no_stop)
{
	struct fallow_ref global;
	struct node *node;
	uint64_t hash;

	cycles_open((struct fallow_heap_options){ 0 });
	fragment();
	node = (struct node *)((struct node *)world_root(ROOT))->next;
	global = fallow_ref_add(world.thread, FALLOW_REF_GLOBAL, (fallow_value)node);
	hash = fallow_object_hash(node);
	run_until_compact();
	EXPECT_LT(0, cycles.entered[FALLOW_PHASE_EVACUATING]);
	EXPECT_EQ(0, cycles.stops);
	EXPECT_EQ(((struct node *)world_root(ROOT))->next, fallow_decode(world.thread, global));
	EXPECT_EQ(hash, fallow_object_hash((void *)fallow_decode(world.thread, global)));
	expect_lists();
}

TEST(stores_between_slices_follow_the_objects_that_move)
{
	const size_t count = SPARSE_NODES / KEPT_ONE_IN;
	struct vector *index;
	size_t i = 0;

	cycles_open((struct fallow_heap_options){ 0 });
	index = world_keep(ROOT + 1, world_new(world.vector, count, FALLOW_SPACE_NON_MOVABLE));
	fragment();
	cycles_enter(FALLOW_PHASE_EVACUATING);
	for (struct node *node = world_root(ROOT); node; node = (struct node *)node->next, i++) {
		if (i % 64 == 0)
			fallow_store(world.thread, index, &index->slots[i], (fallow_value)node);
	}
	cycles_enter(FALLOW_PHASE_IDLE);
	EXPECT_LT(0, world_stats().moved_bytes);
	i = 0;
	for (struct node *node = world_root(ROOT); node; node = (struct node *)node->next, i++)
		ASSERT_EQ(i % 64 ? 0 : (fallow_value)node, index->slots[i]);
	expect_lists();
}

TEST(heap_that_a_callback_holds_in_place_is_compacted_in_a_stop)
{
	struct vector *index;
	size_t i = 0;

	cycles_open((struct fallow_heap_options){ 0 });
	index = world_keep(ROOT + 1,
			   world_new(WORLD_CLASS(.fixed_size = sizeof(struct vector),
						 .element_size = sizeof(fallow_value),
						 .trace = world_trace_vector),
				     SPARSE_NODES / KEPT_ONE_IN, FALLOW_SPACE_NON_MOVABLE));
	fragment();
	for (struct node *node = world_root(ROOT); node; node = (struct node *)node->next)
		fallow_store(world.thread, index, &index->slots[i++], (fallow_value)node);
	run_until_compact();
	EXPECT_LT(0, cycles.stops);
	expect_lists();
}

TEST_HARNESS_MAIN
