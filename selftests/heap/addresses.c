/* SPDX-License-Identifier: MIT */
/* Constants, plain addresses, alignment, and the search from an address. */
#include <stdlib.h>
#include <sys/mman.h>

#include "selftests/heap/support/world.h"

#define NAN_BOX ((fallow_value)0xfffc << 48)
#define COUNT 1000

struct slice {
	struct fallow_object object;
	uintptr_t untagged;
	uintptr_t interior;
};

static struct fallow_class *slice_class(void)
{
	return WORLD_CLASS(.name = "slice", .fixed_size = sizeof(struct slice),
			   .fixed_pointers = { FALLOW_SLOT(struct slice, untagged),
					       FALLOW_SLOT(struct slice, interior) });
}

FIXTURE(heap){};

FIXTURE_VARIANT(heap)
{
	struct fallow_heap_options options;
};

FIXTURE_VARIANT_ADD(heap, local){ { .size = 0 } };
FIXTURE_VARIANT_ADD(heap, shared){ { .is_shared = true } };
FIXTURE_VARIANT_ADD(heap, barrier_free){ { .barrier_free = true } };

static void churn(void)
{
	world_litter(MIB);
	world_collect_each();
}

TEST_F(heap, constant_is_never_read_and_never_dies)
{
	void *const forbidden =
		mmap(NULL, process_page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct fallow_heap_options options = variant->options;
	struct fallow_ref weak;
	struct node *node;

	options.refers_outside = true;
	world_open(options);
	weak = fallow_ref_add(world.thread, FALLOW_REF_WEAK, (fallow_value)forbidden);
	world_keep(1, forbidden);
	world_keep(0, world_node(0, FALLOW_SPACE_OLD));
	churn();
	node = world_root(0);
	fallow_store(world.thread, node, &node->next, (fallow_value)forbidden);
	ASSERT_EQ(0, fallow_pin(world.thread, forbidden));
	churn();
	fallow_unpin(world.thread, forbidden);
	EXPECT_EQ(forbidden, ((struct node *)world_root(0))->next);
	EXPECT_EQ(forbidden, world_root(1));
	EXPECT_EQ(forbidden, fallow_decode(world.thread, weak));
	EXPECT_EQ(fallow_object_hash(forbidden), fallow_object_hash(world_root(1)));
}

TEST_F_ABORT(heap, constant_that_was_not_opted_for_is_named, "not in its heap")
{
	static struct node constant;

	world_open(variant->options);
	world_keep(0, &constant);
	fallow_verify(world.thread);
}

TEST_F(heap, interior_pointer_alone_keeps_its_object_and_follows_it)
{
	static const size_t lengths[] = { 1, 64, 5000, 100 * KIB, 3 * MIB };

	world_open(variant->options);
	world_keep(0, world_new(slice_class(), 0, FALLOW_SPACE_OLD));
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		struct bytes *bytes = world_new(world.bytes, lengths[i], FALLOW_SPACE_YOUNG);
		struct slice *slice = world_root(0);

		pattern_fill(bytes->data, lengths[i], i);
		fallow_store(world.thread, slice, &slice->interior,
			     (uintptr_t)&bytes->data[lengths[i] - 1]);
		churn();
		slice = world_root(0);
		EXPECT_TRUE(
			pattern_holds((char *)slice->interior - (lengths[i] - 1), lengths[i], i));
		EXPECT_EQ(1, world_count(world.bytes));
	}
}

TEST_F(heap, untagged_pointer_is_followed_in_a_tagged_heap)
{
	struct fallow_heap_options options = variant->options;
	struct slice *slice;
	struct node *node;

	options.tag = options.tag_mask = NAN_BOX;
	world_open(options);
	world.roots[0] = NAN_BOX | (fallow_value)world_new(slice_class(), 0, FALLOW_SPACE_OLD);
	world_collect(FALLOW_COLLECT_YOUNG);
	node = world_node(42, FALLOW_SPACE_YOUNG);
	slice = (struct slice *)(world.roots[0] ^ NAN_BOX);
	fallow_store(world.thread, slice, &slice->untagged, (uintptr_t)node);
	churn();
	slice = (struct slice *)(world.roots[0] ^ NAN_BOX);
	EXPECT_NE(node, slice->untagged);
	EXPECT_EQ(42, ((struct node *)slice->untagged)->number);
}

TEST_F(heap, any_address_leads_to_its_heap_and_object_or_to_none)
{
	void *const block = malloc(32);

	world_open(variant->options);
	for (size_t i = 0; i < WORLD_ROOTS; i++)
		world_keep(i, world_new(world.bytes, (size_t)8 << 3 * i / 2 * 2,
					i % 2 ? FALLOW_SPACE_OLD : FALLOW_SPACE_YOUNG));
	for (size_t round = 0; round < 2; round++, churn()) {
		for (size_t i = 0; i < WORLD_ROOTS; i++) {
			const char *const object = world_root(i),
					  *last = object + fallow_object_size(object) - 1;

			EXPECT_EQ(world.heap, fallow_heap_of(last));
			EXPECT_EQ(object, fallow_object_at(world.thread, object));
			EXPECT_EQ(object, fallow_object_at(world.thread, last));
			EXPECT_NE(object, fallow_object_at(world.thread, last + 1));
		}
	}
	EXPECT_NULL(fallow_heap_of(block));
	EXPECT_NULL(fallow_heap_of(&block));
	EXPECT_NULL(fallow_heap_of(NULL));
	EXPECT_NULL(fallow_heap_of((void *)UINTPTR_MAX));
	EXPECT_NULL(fallow_object_at(world.thread, block));
	free(block);
}

TEST_F(heap, conservative_range_pins_until_it_is_removed)
{
	uintptr_t words[3] = { 1, UINTPTR_MAX };
	const struct node *node;

	world_open(variant->options);
	ASSERT_EQ(0, fallow_add_conservative_roots(world.thread, words, sizeof(words)));
	node = world_node(42, FALLOW_SPACE_YOUNG);
	words[2] = (uintptr_t)&node->number + 3;
	churn();
	EXPECT_EQ(node, fallow_object_at(world.thread, &node->number));
	EXPECT_EQ(42, node->number);
	EXPECT_EQ(0, fallow_remove_conservative_roots(world.thread, words));
	EXPECT_EQ(-ENOENT, fallow_remove_conservative_roots(world.thread, words));
	churn();
	EXPECT_EQ(0, world_count(world.node));
}

static void expect_alignment(void)
{
	const struct vector *all = world_root(0);

	for (size_t i = 0; i < COUNT; i++)
		ASSERT_EQ(0, all->slots[i] % 16);
}

TEST_F_WITH(heap, alignment_survives_moves_and_hashing, .env = { "FALLOW_STRESS=100000" })
{
	const struct fallow_class *aligned;

	world_open(variant->options);
	aligned =
		WORLD_CLASS(.fixed_size = sizeof(struct bytes), .element_size = 1, .alignment = 16);
	world_keep(0, world_new(world.vector, COUNT, FALLOW_SPACE_OLD));
	for (size_t i = 0; i < COUNT; i++) {
		void *object = i % 2 ? fallow_allocate_array(world.thread, aligned, i % 50) :
				       world_new(aligned, i % 50, FALLOW_SPACE_OLD);
		struct vector *all = world_root(0);

		if (i % 3)
			fallow_object_hash(object);
		fallow_store(world.thread, all, &all->slots[i], (fallow_value)object);
		world_new(world.bytes, i % 16, FALLOW_SPACE_YOUNG);
	}
	for (size_t round = 0; round < 3; round++, churn())
		expect_alignment();
	EXPECT_EQ(COUNT, world_count(aligned));
}

TEST(class_has_a_word_for_the_embedder_and_perhaps_an_id)
{
	const struct fallow_class_options options = {
		.size = sizeof(options), .fixed_size = 8, .data = 42, .id = 7
	};
	struct fallow_class *first = fallow_class_create(&options, NULL);
	struct fallow_error error;

	WORLD_OPEN();
	EXPECT_EQ(42, fallow_class_of(world_new(first, 0, FALLOW_SPACE_YOUNG))->data);
	EXPECT_NULL(fallow_class_create(&options, &error));
	EXPECT_MATCH("*another class has its id", error.message);
	world_close();
	fallow_class_destroy(first);
	EXPECT_EQ(first, fallow_class_create(&options, NULL));
}

TEST_HARNESS_MAIN
