/* SPDX-License-Identifier: MIT */
/* Marking graphs of awkward shapes, on one thread and on several. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "selftests/heap/support/world.h"

/* Several times what a mark stack holds. */
#define OVERFLOWING 150000

FIXTURE(marking){};
FIXTURE_VARIANT(marking)
{
	size_t threads;
};

FIXTURE_VARIANT_ADD(marking, alone){ 1 };
FIXTURE_VARIANT_ADD(marking, in_parallel){ 4 };

FIXTURE_SETUP(marking)
{
	WORLD_OPEN(.mark_threads = variant->threads);
}

/* Gives each slot of the array in root 0 a node, which has another behind it. */
static void populate(const struct fallow_class *type, size_t length)
{
	struct vector *vector = world_keep(0, world_new(type, length, FALLOW_SPACE_YOUNG));

	ASSERT_EQ(FALLOW_SPACE_HUGE, fallow_space_of(vector));
	for (size_t i = 0; i < length; i++) {
		world_keep(1, NULL);
		list_grow(1, 2, FALLOW_SPACE_YOUNG);
		((struct node *)world_root(1))->number = i;
		fallow_store(world.thread, vector, &vector->slots[i], world.roots[1]);
	}
}

static void expect_populated(void)
{
	const struct vector *vector = world_root(0);

	for (size_t i = 0; i < vector->array.length; i++) {
		const struct node *node = (const struct node *)vector->slots[i];

		if (node->number != i || fallow_class_of((void *)node->next) != world.node)
			FAIL("element %zu is wrong", i);
	}
	EXPECT_EQ(2 * vector->array.length, world_count(world.node));
}

TEST_F(marking, list_ten_million_deep_survives)
{
	const size_t length = 10000000 / SCALE / SCALE;

	ASSERT_EQ(length, list_grow(0, length, FALLOW_SPACE_YOUNG));
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(length, list_check(0, 1));
	EXPECT_EQ(length * sizeof(struct node), world_stats().used_bytes);
}

TEST_F(marking, huge_array_of_references_survives)
{
	populate(world.vector, 1500000 / SCALE / SCALE);
	world_collect(FALLOW_COLLECT_YOUNG);
	world_collect(FALLOW_COLLECT_FULL);
	expect_populated();
}

TEST_F(marking, overflowing_the_mark_stack_loses_nothing)
{
	fallow_forbid_collection(world.thread);
	populate(WORLD_CLASS(.fixed_size = sizeof(struct vector), .element_size = 8,
			     .trace = world_trace_vector),
		 OVERFLOWING);
	fallow_allow_collection(world.thread);
	world_collect(FALLOW_COLLECT_YOUNG);
	expect_populated();
	world_collect(FALLOW_COLLECT_OLD);
	expect_populated();
}

static pid_t collector;
static atomic_bool is_helped;

static void trace_noting_the_thread(void *object, struct fallow_visitor *visitor)
{
	(void)object;
	(void)visitor;
	if (gettid() != collector)
		is_helped = true;
	if (!is_helped)
		world_give_way();
}

static void add_witnesses(size_t mark_threads)
{
	const size_t count = 30000;
	const struct fallow_class *witness =
		WORLD_CLASS(.fixed_size = 256, .trace = trace_noting_the_thread);
	struct vector *vector;

	collector = gettid();
	WORLD_OPEN(.mark_threads = mark_threads);
	vector = world_keep(0, world_new(world.vector, count, FALLOW_SPACE_NON_MOVABLE));
	for (size_t i = 0; i < count; i++)
		fallow_store(world.thread, vector, &vector->slots[i],
			     (fallow_value)world_new(witness, 0, FALLOW_SPACE_NON_MOVABLE));
}

TEST(second_thread_takes_part)
{
	add_witnesses(2);
	EXPECT_TRUE(EVENTUALLY((world_collect(FALLOW_COLLECT_OLD), atomic_load(&is_helped))));
}

TEST(caller_marks_alone_if_asked_to)
{
	add_witnesses(1);
	world_collect_each();
	EXPECT_FALSE(atomic_load(&is_helped));
}

TEST(caller_marks_alone_if_no_thread_can_start)
{
	fallow_inject(INJECT_THREAD, 1, EAGAIN);
	add_witnesses(4);
	world_collect_each();
	EXPECT_LT(0, fallow_injected(INJECT_THREAD));
	EXPECT_FALSE(atomic_load(&is_helped));
	EXPECT_EQ(30000 * 256, world_space(FALLOW_SPACE_NON_MOVABLE).used_bytes);
}

/* The helpers that are inside a callback, one bit for each of two heaps. */
static _Atomic unsigned int helped_heaps;
static atomic_bool have_met;
static _Thread_local bool is_collector;

static void trace_awaiting_the_other_heap(void *object, struct fallow_visitor *visitor)
{
	const unsigned int own = (unsigned int)((const struct node *)object)->number;

	(void)visitor;
	if (is_collector || have_met)
		return;
	helped_heaps |= own;
	have_met = EVENTUALLY(helped_heaps == 3);
}

static void *collect_until_helpers_meet(void *bit)
{
	const size_t count = 30000;
	const struct fallow_class *witness =
		WORLD_CLASS(.fixed_size = 256, .trace = trace_awaiting_the_other_heap);
	struct vector *vector;

	is_collector = true;
	WORLD_OPEN(.mark_threads = 2);
	fallow_forbid_collection(world.thread);
	vector = world_keep(0, world_new(world.vector, count, FALLOW_SPACE_NON_MOVABLE));
	for (size_t i = 0; i < count; i++) {
		struct node *node = world_new(witness, 0, FALLOW_SPACE_NON_MOVABLE);

		node->number = (uintptr_t)bit;
		fallow_store(world.thread, vector, &vector->slots[i], (fallow_value)node);
	}
	fallow_allow_collection(world.thread);
	while (!(helped_heaps & (uintptr_t)bit))
		world_collect(FALLOW_COLLECT_OLD);
	world_close();
	return NULL;
}

TEST(two_heaps_have_helpers_at_the_same_time)
{
	pthread_t other;

	ASSERT_EQ(0, pthread_create(&other, NULL, collect_until_helpers_meet, (void *)1));
	collect_until_helpers_meet((void *)2);
	ASSERT_EQ(0, pthread_join(other, NULL));
	EXPECT_TRUE(have_met);
}

TEST_HARNESS_MAIN
