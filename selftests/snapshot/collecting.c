/* SPDX-License-Identifier: MIT */
/* Restored objects keep others alive and follow them, and a collection loads nothing. */
#include <stdlib.h>

#include "selftests/snapshot/support/files.h"

#define SLOTS (4 * MIB / sizeof(fallow_value))
#define SMALL_NODES 100000

FIXTURE(collected){};

FIXTURE_VARIANT(collected)
{
	struct fallow_heap_options options;
	bool has_shared_heap;
};

FIXTURE_VARIANT_ADD(collected, local){ .options.is_shared = false };
FIXTURE_VARIANT_ADD_WITH(collected, verified,
			 .env = { "FALLOW_VERIFY=on" }){ .options.scan_stacks = false };
FIXTURE_VARIANT_ADD_WITH(collected, barrier_free,
			 .user = USER_ORDINARY){ .options.barrier_free = true };
FIXTURE_VARIANT_ADD(collected, shared){ .options.is_shared = true };
FIXTURE_VARIANT_ADD(collected, beside_shared){ .has_shared_heap = true };

/* The heap that new nodes go to. */
static struct fallow_thread *maker;

/* The root has a long vector as its next, and a list as its other. */
FIXTURE_SETUP(collected)
{
	struct fallow_heap_options options = variant->options;
	struct node *root;

	WORLD_OPEN();
	list_grow(1, SMALL_NODES, FALLOW_SPACE_OLD);
	world_keep(2, world_new(world.vector, SLOTS, FALLOW_SPACE_OLD));
	root = world_keep(0, world_node(0, FALLOW_SPACE_OLD));
	root->next = world.roots[2];
	root->other = world.roots[1];
	ASSERT_EQ(0, TRY_SAVE(PATH));
	world_close();
	if (variant->has_shared_heap) {
		WORLD_OPEN(.is_shared = true);
		ASSERT_EQ(0, fallow_remove_roots(world.thread, world.roots));
		options.shared_heap = world.heap;
		maker = world.thread;
	}
	world_open(options);
	maker = maker ? maker : world.thread;
	files_restore();
	files_require_laziness();
}

static struct vector *long_vector(void)
{
	return (struct vector *)((struct node *)world_root(0))->next;
}

/* Nodes fill their chunks exactly, once the vector's last has been left behind. */
static struct node *small_node(size_t index)
{
	struct node *first = (struct node *)((struct node *)world_root(0))->other;

	return (struct node *)(void *)address_up((char *)first, CHUNK) + index;
}

static void store_new_node(void *holder, fallow_value *slot, size_t number)
{
	struct node *node = NULL;

	for (size_t litter = 0; litter < 100; litter++)
		ASSERT_NE(NULL, node = fallow_allocate(maker, world.node));
	node->number = number;
	fallow_store(world.thread, holder, slot, (fallow_value)node);
}

static void collect(enum fallow_collection kind)
{
	world_collect(kind);
	ASSERT_EQ(0, fallow_collect(maker, kind));
}

TEST_F(collected, collections_load_nothing)
{
	for (size_t i = 1; i < WORLD_ROOTS; i++)
		world.roots[i] = world.roots[0] + sizeof(struct node);
	for (enum fallow_collection kind = 0; kind <= FALLOW_COLLECT_FULL; kind++) {
		world_litter(MIB);
		collect(kind);
	}
	EXPECT_EQ(0, files_info().loaded_bytes);
}

TEST_F(collected, written_objects_keep_and_follow_theirs_and_load_no_more)
{
	fallow_value *slot = &long_vector()->slots[SLOTS / 2];
	struct node *holder = small_node(SMALL_NODES / 2);
	size_t loaded;

	for (size_t round = 0; round < 6; round++) {
		store_new_node(long_vector(), slot, round);
		store_new_node(holder, &holder->other, 100 + round);
		loaded = files_info().loaded_bytes;
		collect((enum fallow_collection)(round % 3));
		collect((enum fallow_collection)(round / 2));
		world_litter(MIB);
		EXPECT_EQ(round, ((struct node *)*slot)->number);
		EXPECT_EQ(100 + round, ((struct node *)holder->other)->number);
		EXPECT_EQ(loaded, files_info().loaded_bytes);
	}
	EXPECT_EQ(3 * CHUNK, loaded);
}

TEST_F(collected, what_a_restored_object_drops_dies)
{
	struct node *holder = small_node(0);
	struct fallow_ref weak;

	store_new_node(holder, &holder->other, 1);
	weak = fallow_ref_add(world.thread, FALLOW_REF_WEAK, holder->other);
	collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(holder->other, fallow_decode(world.thread, weak));
	fallow_store(world.thread, holder, &holder->other, 0);
	collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(0, fallow_decode(world.thread, weak));
}

TEST_F(collected, random_stores_match_a_shadow)
{
	enum {
		PLACES = 512
	};
	static size_t shadow[PLACES];
	unsigned int seed = 7;

	for (size_t step = 1; step <= 20000 / SCALE; step++) {
		const size_t place = rand_r(&seed) % PLACES;
		struct node *holder = small_node(place * 101);

		if (place % 2)
			store_new_node(long_vector(), &long_vector()->slots[place * 1021], step);
		else
			store_new_node(holder, &holder->other, step);
		shadow[place] = step;
		if (step % 1000 == 0)
			collect((enum fallow_collection)(rand_r(&seed) % 3));
	}
	for (size_t place = 0; place < PLACES; place++) {
		const fallow_value value = place % 2 ? long_vector()->slots[place * 1021] :
						       small_node(place * 101)->other;

		ASSERT_EQ(shadow[place], value ? ((const struct node *)value)->number : 0);
	}
	fallow_verify(world.thread);
}

static size_t callbacks;

static void trace_slots(void *object, struct fallow_visitor *visitor)
{
	struct vector *vector = object;

	callbacks++;
	for (size_t i = 0; i < vector->array.length; i++)
		fallow_visit(visitor, &vector->slots[i]);
}

TEST(large_objects_callback_runs_once_however_many_chunks_are_written)
{
	struct vector *vector;

	WORLD_OPEN();
	world.vector = WORLD_CLASS(.name = "traced", .fixed_size = sizeof(struct vector),
				   .element_size = sizeof(fallow_value), .trace = trace_slots);
	world_keep(0, world_new(world.vector, SLOTS, FALLOW_SPACE_OLD));
	ASSERT_EQ(0, TRY_SAVE(PATH));
	files_restore();
	world_collect(FALLOW_COLLECT_OLD);
	vector = world_root(0);
	for (size_t i = 0; i < SLOTS; i += 5000)
		fallow_store(world.thread, vector, &vector->slots[i],
			     (fallow_value)world_node(i, FALLOW_SPACE_YOUNG));
	callbacks = 0;
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_EQ(1, callbacks);
	for (size_t i = 0; i < SLOTS; i += 5000)
		ASSERT_EQ(i, ((const struct node *)vector->slots[i])->number);
}

TEST(shared_snapshot_needs_no_barrier_beside_a_barrier_free_heap)
{
	struct fallow_heap_options options = { .size = sizeof(options), .barrier_free = true };
	struct fallow_ref weak;
	struct node *holder;

	files_save_list();
	WORLD_OPEN(.is_shared = true);
	options.shared_heap = world.heap;
	ASSERT_NE(NULL, fallow_heap_create(&options, NULL));
	files_restore();
	holder = world_root(0);
	holder->other = (fallow_value)world_node(1, FALLOW_SPACE_OLD);
	weak = fallow_ref_add(world.thread, FALLOW_REF_WEAK, holder->other);
	world_collect_each();
	EXPECT_EQ(holder->other, fallow_decode(world.thread, weak));
}

TEST_WITH(missed_barrier_on_a_restored_object_is_named, .signal = SIGABRT,
	  .message = "fallow: the slot at offset 16 of the node at *a write barrier was missed")
{
	files_save_list();
	WORLD_OPEN();
	files_restore();
	((struct node *)world_root(0))->other = (fallow_value)world_node(1, FALLOW_SPACE_YOUNG);
	fallow_verify(world.thread);
}

TEST_HARNESS_MAIN
