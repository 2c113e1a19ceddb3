/* SPDX-License-Identifier: MIT */
/* The counters and limits of spaces, huge objects, and allocation that never collects. */
#include <string.h>

#include "selftests/heap/support/world.h"

#define LARGEST_ORDINARY (REGION * 2 / 3 / 8 * 8 - sizeof(struct bytes))

FIXTURE(space){};
FIXTURE_VARIANT(space)
{
	enum fallow_space asked;
};

FIXTURE_VARIANT_ADD(space, young){ FALLOW_SPACE_YOUNG };
FIXTURE_VARIANT_ADD(space, old){ FALLOW_SPACE_OLD };
FIXTURE_VARIANT_ADD(space, non_movable){ FALLOW_SPACE_NON_MOVABLE };
FIXTURE_VARIANT_ADD(space, read_only){ FALLOW_SPACE_READ_ONLY };

FIXTURE_SETUP(space)
{
	WORLD_OPEN(.limit = 64 * MIB);
}

TEST_F(space, counts_only_its_own_objects)
{
	const size_t bytes = list_grow(0, 10000, variant->asked) * sizeof(struct node);

	EXPECT_EQ(variant->asked, fallow_space_of(world_root(0)));
	for (enum fallow_space space = 0; space <= FALLOW_SPACE_READ_ONLY; space++) {
		const struct fallow_space_stats stats = world_space(space);
		const size_t expected = space == variant->asked ? bytes : 0;

		EXPECT_EQ(SIZE_MAX, stats.limit_bytes);
		EXPECT_EQ(expected, stats.allocated_bytes);
		EXPECT_EQ(expected, stats.used_bytes);
		EXPECT_EQ(align_up(expected, REGION), stats.committed_bytes);
	}
	world_collect_each();
	EXPECT_EQ(bytes, world_stats().allocated_bytes);
	EXPECT_EQ(bytes, world_stats().used_bytes);
}

TEST_F(space, oversize_object_goes_to_the_huge_space)
{
	EXPECT_EQ(variant->asked,
		  fallow_space_of(world_new(world.bytes, LARGEST_ORDINARY, variant->asked)));
	EXPECT_EQ(FALLOW_SPACE_HUGE,
		  fallow_space_of(world_new(world.bytes, LARGEST_ORDINARY + 1, variant->asked)));
	EXPECT_EQ(LARGEST_ORDINARY + 24, world_space(FALLOW_SPACE_HUGE).used_bytes);
}

/* It is as large as the largest ordinary object that has moved with its hash. */
TEST_F(space, smallest_huge_object_leaves_nothing_behind)
{
	world_keep(0, world_new(world.bytes, LARGEST_ORDINARY + 8, variant->asked));
	world_collect_each();
	world_keep(0, NULL);
	world_collect_each();
	list_grow(1, 50000, FALLOW_SPACE_YOUNG);
	world_collect_each();
	EXPECT_EQ(50000, list_check(1, 1));
}

TEST_F_WITH(space, huge_object_never_moves, .env = { "FALLOW_STRESS=1000" })
{
	struct bytes *bytes = world_keep(0, world_new(world.bytes, MIB, variant->asked));

	pattern_fill(bytes->data, MIB, 1);
	world_collect_each();
	ASSERT_EQ(bytes, world_root(0));
	EXPECT_TRUE(pattern_holds(bytes->data, MIB, 1));
	EXPECT_EQ(0, world_stats().moved_bytes);
}

TEST_F(space, huge_object_lives_by_the_rules_of_the_space_asked_for)
{
	world_new(world.bytes, MIB, variant->asked);
	world_collect(FALLOW_COLLECT_YOUNG);
	EXPECT_EQ(variant->asked != FALLOW_SPACE_YOUNG, world_count(world.bytes));
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(variant->asked == FALLOW_SPACE_READ_ONLY, world_count(world.bytes));
	EXPECT_EQ(variant->asked > FALLOW_SPACE_OLD ? 0 : -EINVAL,
		  fallow_class_set_object(world.thread, WORLD_CLASS(.fixed_size = 8),
					  world_new(world.bytes, MIB, variant->asked), NULL));
}

static size_t try_until_refused(enum fallow_space space)
{
	size_t count = 0;

	while (fallow_allocate_in(world.thread, world.bytes, KIB - sizeof(struct bytes), space,
				  FALLOW_ALLOCATE_TRY))
		count++;
	EXPECT_EQ(ENOMEM, fallow_last_error(world.thread)->code);
	return count * KIB;
}

TEST_F(space, trying_fills_the_limit_and_never_collects)
{
	ASSERT_EQ(0, fallow_set_space_limit(world.thread, variant->asked, 4 * MIB));
	fallow_request_collection(world.heap, FALLOW_COLLECT_YOUNG);
	EXPECT_EQ(4 * MIB, try_until_refused(variant->asked));
	EXPECT_EQ(4 * MIB, world_space(variant->asked).limit_bytes);
	EXPECT_EQ(4 * MIB, world_space(variant->asked).committed_bytes);
	ASSERT_EQ(0, fallow_set_space_limit(world.thread, variant->asked, 0));
	EXPECT_EQ(60 * MIB, try_until_refused(variant->asked));
	EXPECT_EQ(0, world_collections());
	EXPECT_EQ(64 * MIB, world_stats().limit_bytes);
}

TEST(young_limit_only_makes_collections_more_frequent)
{
	WORLD_OPEN(0);
	ASSERT_EQ(0, fallow_set_space_limit(world.thread, FALLOW_SPACE_YOUNG, REGION));
	for (size_t i = 0; i < 100; i++) {
		ASSERT_EQ(1000, list_grow(0, 1000, FALLOW_SPACE_YOUNG));
		ASSERT_LE(world_space(FALLOW_SPACE_YOUNG).committed_bytes, REGION);
	}
	EXPECT_EQ(100000, list_check(0, 1));
}

TEST_WITH(dead_huge_object_goes_back_to_the_kernel, .env = { "FALLOW_RETURN_AFTER=0.1s" })
{
	const size_t size = 64 * MIB;
	struct bytes *bytes;

	WORLD_OPEN(0);
	bytes = world_new(world.bytes, size, FALLOW_SPACE_OLD);
	memset(bytes->data, 1, size);
	ASSERT_LE(size, process_resident_in(bytes, size));
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0, world_space(FALLOW_SPACE_HUGE).committed_bytes);
	for (size_t at = 0; at < size; at += 4 * MIB)
		EXPECT_FALLS_TO(process_resident_if_mapped((char *)bytes + at, 64 * KIB), 0);
}

static void expect_refusal(void *object, int code, const char *message)
{
	EXPECT_NULL(object);
	EXPECT_EQ(code, fallow_last_error(world.thread)->code);
	EXPECT_MATCH(message, fallow_last_error(world.thread)->message);
}

TEST(faulty_requests_are_refused)
{
	struct fallow_space_stats stats = { .size = sizeof(stats) };
	struct fallow_thread *thread;

	WORLD_OPEN(0);
	thread = world.thread;
	world_node(0, FALLOW_SPACE_YOUNG);
	EXPECT_EQ(0, fallow_last_error(thread)->code);
	expect_refusal(fallow_allocate_in(thread, world.node, 0, FALLOW_SPACE_HUGE, 0), EINVAL,
		       "*space");
	expect_refusal(fallow_allocate_in(thread, world.node, 0, 0, 2), EINVAL, "*flags*");
	expect_refusal(fallow_allocate_in(thread, world.node, 1, 0, 0), EINVAL, "*no elements");
	expect_refusal(fallow_allocate_array(thread, world.vector, SIZE_MAX / 8 + 1), ENOMEM,
		       "*more than any heap holds");
	expect_refusal(fallow_allocate_array(thread, world.bytes, SIZE_MAX), ENOMEM,
		       "*more than any heap holds");
	EXPECT_EQ(-EINVAL, fallow_set_space_limit(thread, FALLOW_SPACE_OLD, REGION - 1));
	EXPECT_EQ(-EINVAL, fallow_set_space_limit(thread, FALLOW_SPACE_MALLOC, MIB));
	EXPECT_EQ(-EINVAL, fallow_space_stats_read(thread, FALLOW_SPACE_MALLOC, &stats));
	EXPECT_EQ(-EINVAL, fallow_collect(thread, (enum fallow_collection)3));
}

TEST_HARNESS_MAIN
