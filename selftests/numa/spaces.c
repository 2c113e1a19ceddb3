/* SPDX-License-Identifier: MIT */
/* Each space of a managed heap is placed by its own policy. */
#include <string.h>

#include "selftests/numa/support/where.h"

/* Together they are enough to start the pager. */
#define BLOBS 256
#define BLOB_SIZE (32 * KIB)
#define HUGE_SIZE (12 * MIB)

FIXTURE(spaces){};
FIXTURE_MODES(spaces);

static struct fallow_thread *thread;
static struct fallow_class *blob;
static fallow_value roots[BLOBS];

FIXTURE_SETUP(spaces)
{
	const struct fallow_class_options options = {
		.size = sizeof(options),
		.name = "blob",
		.fixed_size = sizeof(struct fallow_array),
		.element_size = 1,
	};

	where_require_nodes(2);
	blob = fallow_class_create(&options, NULL);
	ASSERT_NE(NULL, blob);
}

/* Creates a heap on node @home, and then moves the thread to @node. */
static void open_heap(int home, int node)
{
	struct fallow_heap *heap;

	where_run_on(home, 0);
	heap = fallow_heap_create(NULL, NULL);
	ASSERT_NE(NULL, heap);
	thread = fallow_attach(heap, NULL);
	ASSERT_NE(NULL, thread);
	ASSERT_EQ(0, fallow_add_roots(thread, roots, BLOBS));
	where_run_on(node, 0);
}

/* Where the objects in the roots are, all of which must be in @space. */
static struct spread where_roots(enum fallow_space space)
{
	struct spread spread = { 0 };

	for (size_t i = 0; i < BLOBS && roots[i]; i++) {
		const void *object = (const void *)roots[i];

		ASSERT_EQ(space, fallow_space_of(object));
		where_add_block(&spread, object, fallow_object_size(object));
	}
	return spread;
}

/* Replaces the roots with new objects, without collecting. Return: where they are. */
static struct spread allocate(enum fallow_space space)
{
	const bool huge = space == FALLOW_SPACE_HUGE;
	const size_t size = (huge ? HUGE_SIZE : BLOB_SIZE) - sizeof(struct fallow_array);

	memset(roots, 0, sizeof(roots));
	for (size_t i = 0; i < (huge ? 1 : BLOBS); i++) {
		struct fallow_array *array = fallow_allocate_in(
			thread, blob, size, huge ? FALLOW_SPACE_YOUNG : space, FALLOW_ALLOCATE_TRY);

		ASSERT_NE(NULL, array);
		for (size_t at = 0; at < size; at += KIB)
			((char *)(array + 1))[at] = 1;
		roots[i] = (fallow_value)array;
	}
	return where_roots(space);
}

static struct spread promote(enum fallow_collection kind)
{
	ASSERT_EQ(0, fallow_collect(thread, kind));
	return where_roots(FALLOW_SPACE_OLD);
}

static void expect_interleaved(struct spread spread)
{
	EXPECT_GE(where_percent(spread, 0), 25);
	EXPECT_GE(where_percent(spread, 1), 25);
}

TEST_F(spaces, young_and_huge_objects_follow_their_thread)
{
	open_heap(0, 1);
	EXPECT_ON_NODE(1, allocate(FALLOW_SPACE_YOUNG));
	EXPECT_ON_NODE(1, allocate(FALLOW_SPACE_HUGE));
	where_run_on(0, 0);
	EXPECT_ON_NODE(0, allocate(FALLOW_SPACE_YOUNG));
	EXPECT_ON_NODE(0, allocate(FALLOW_SPACE_HUGE));
}

TEST_F(spaces, old_and_non_movable_objects_are_at_home_and_read_only_ones_interleaved)
{
	open_heap(1, 0);
	EXPECT_ON_NODE(1, allocate(FALLOW_SPACE_OLD));
	EXPECT_ON_NODE(1, allocate(FALLOW_SPACE_NON_MOVABLE));
	expect_interleaved(allocate(FALLOW_SPACE_READ_ONLY));
}

TEST_F(spaces, objects_are_promoted_to_the_home_node_by_every_kind_of_collection)
{
	open_heap(1, 0);
	for (enum fallow_collection kind = 0; kind <= FALLOW_COLLECT_FULL; kind++) {
		EXPECT_ON_NODE(0, allocate(FALLOW_SPACE_YOUNG));
		if (!EXPECT_ON_NODE(1, promote(kind)))
			TH_LOG("after a collection of kind %d", kind);
	}
}

TEST_F_WITH(spaces, setting_places_each_space,
	    .env = { "FALLOW_NUMA=young=local,old=preferred:1,huge=interleave:0-1" })
{
	open_heap(0, 0);
	EXPECT_ON_NODE(0, allocate(FALLOW_SPACE_YOUNG));
	EXPECT_ON_NODE(1, promote(FALLOW_COLLECT_YOUNG));
	EXPECT_ON_NODE(1, allocate(FALLOW_SPACE_OLD));
	expect_interleaved(allocate(FALLOW_SPACE_HUGE));
}

static void open_shared_heap(void)
{
	const struct fallow_heap_options options = { .size = sizeof(options), .is_shared = true };
	struct fallow_heap *heap;

	where_run_on(0, 0);
	heap = fallow_heap_create(&options, NULL);
	ASSERT_NE(NULL, heap);
	thread = fallow_attach(heap, NULL);
	ASSERT_NE(NULL, thread);
}

TEST_F(spaces, shared_heap_is_interleaved_in_every_space_but_the_young)
{
	open_shared_heap();
	for (enum fallow_space space = FALLOW_SPACE_OLD; space <= FALLOW_SPACE_READ_ONLY; space++)
		expect_interleaved(allocate(space));
}

TEST_F(spaces, shared_nursery_follows_the_thread_and_its_survivors_are_interleaved)
{
	open_shared_heap();
	ASSERT_EQ(0, fallow_add_roots(thread, roots, BLOBS));
	for (int node = 0; node < 2; node++) {
		where_run_on(node, 0);
		EXPECT_ON_NODE(node, allocate(FALLOW_SPACE_YOUNG));
	}
	ASSERT_EQ(0, fallow_collect(thread, FALLOW_COLLECT_YOUNG));
	expect_interleaved(where_roots(FALLOW_SPACE_OLD));
}

TEST_HARNESS_MAIN
