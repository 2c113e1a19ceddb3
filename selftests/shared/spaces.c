/* SPDX-License-Identifier: MIT */
/* The shared heap's options, its spaces, and the buffers that threads take from them. */
#include "selftests/shared/support/team.h"

#define NODES (MIB / sizeof(struct node) / SCALE)
#define BUFFER_MAX (64 * KIB)

FIXTURE(shared){};

FIXTURE_SETUP(shared)
{
	TEAM_OPEN(.limit = 0);
}

static void expect_refused(struct fallow_heap_options options, const char *pattern)
{
	struct fallow_error error;

	options.size = sizeof(options);
	ASSERT_NULL(fallow_heap_create(&options, &error));
	EXPECT_EQ(EINVAL, error.code);
	EXPECT_MATCH(pattern, error.message);
}

#define EXPECT_REFUSED(pattern, ...) \
	expect_refused((struct fallow_heap_options){ __VA_ARGS__ }, pattern)

TEST_F(shared, contradictory_options_are_refused)
{
	EXPECT_REFUSED("*options of local heaps", .is_shared = true, .shared_heap = team.heap);
	EXPECT_REFUSED("*options of local heaps", .is_shared = true, .barrier_free = true);
	EXPECT_REFUSED("*not created with is_shared", .shared_heap = TEAM_LOCAL_HEAP(.limit = 0));
	EXPECT_REFUSED("*must tag its values*", .shared_heap = team.heap, .tag_mask = 1, .tag = 1);
	EXPECT_REFUSED("*must tag its values*", .shared_heap = team.heap, .cleared = 2);
}

TEST_F_ABORT(shared, heap_must_outlive_its_local_heaps, "still has local heaps")
{
	TEAM_LOCAL_HEAP(.limit = 0);
	world_close();
}

static void use_each_space(size_t index)
{
	struct node *fixed = world_keep(0, world_node(index, FALLOW_SPACE_NON_MOVABLE));
	struct vector *huge = world_keep(1, world_new(world.vector, REGION, FALLOW_SPACE_YOUNG));
	struct node *immortal = world_node(index, FALLOW_SPACE_READ_ONLY);
	const struct node *old;

	fallow_store(world.thread, huge, &huge->slots[REGION - 1],
		     (fallow_value)team_node(world.thread, index));
	ASSERT_EQ(NODES, list_grow(2, NODES, FALLOW_SPACE_YOUNG));
	ASSERT_EQ(NODES, list_grow(3, NODES, FALLOW_SPACE_NON_MOVABLE));
	list_thin(2, 4);
	team_meet();
	world_collect_each();
	old = (const struct node *)huge->slots[REGION - 1];
	EXPECT_EQ(fixed, world_root(0));
	EXPECT_EQ(huge, world_root(1));
	EXPECT_EQ(FALLOW_SPACE_NON_MOVABLE, fallow_space_of(fixed));
	EXPECT_EQ(FALLOW_SPACE_HUGE, fallow_space_of(huge));
	EXPECT_EQ(FALLOW_SPACE_READ_ONLY, fallow_space_of(immortal));
	EXPECT_EQ(FALLOW_SPACE_OLD, fallow_space_of(old));
	EXPECT_EQ(team.heap, fallow_heap_of(old));
	EXPECT_EQ(3 * index, fixed->number + immortal->number + old->number);
	EXPECT_EQ(NODES / 4, list_check(2, 4));
	EXPECT_EQ(NODES, list_check(3, 1));
}

TEST_F(shared, every_thread_uses_all_four_spaces)
{
	team_run(use_each_space);
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_LE(TEAM_SIZE * NODES * sizeof(struct node),
		  world_space(FALLOW_SPACE_YOUNG).allocated_bytes);
	EXPECT_EQ(TEAM_SIZE * sizeof(struct node), world_space(FALLOW_SPACE_READ_ONLY).used_bytes);
	EXPECT_EQ(TEAM_SIZE * sizeof(struct node), world_stats().used_bytes);
}

TEST_F_SIGNAL(shared, sealed_objects_cannot_be_written, SIGSEGV)
{
	volatile struct node *node = world_node(1, FALLOW_SPACE_READ_ONLY);

	ASSERT_EQ(0, fallow_seal_read_only(world.thread, NULL));
	/* A sanitizer would catch it. */
	ASSERT_NE(SIG_ERR, signal(SIGSEGV, SIG_DFL));
	node->number = 2;
}

static size_t buffer_left(const struct fallow_thread *thread)
{
	return (size_t)(thread->limit - thread->cursor);
}

TEST_F(shared, buffers_grow_with_use_and_shrink_without)
{
	size_t largest = 0;

	team_node(world.thread, 0);
	EXPECT_LE(buffer_left(world.thread), 2 * KIB);
	for (size_t done = 0; done < MIB; done += sizeof(struct node)) {
		team_node(world.thread, 0);
		largest = size_max(largest, buffer_left(world.thread));
	}
	EXPECT_GT(largest, BUFFER_MAX / 2);
	EXPECT_LE(largest, BUFFER_MAX);
	for (size_t i = 0; i < 10; i++)
		world_collect(FALLOW_COLLECT_OLD);
	team_node(world.thread, 0);
	EXPECT_LE(buffer_left(world.thread), 2 * KIB);
}

TEST_F(shared, huge_object_stays_out_of_a_buffer_that_has_room_for_it)
{
	for (size_t i = 0; i < 20; i++) {
		world_litter(REGION + i * 8 * KIB);
		EXPECT_EQ(FALLOW_SPACE_HUGE, fallow_space_of(fallow_allocate_array(
						     world.thread, world.bytes, 200000)));
	}
}

/* Two attachments take turns, so that the rest of a buffer can seldom be given back. */
TEST_F(shared, buffers_waste_little_on_awkward_sizes)
{
	static const size_t lengths[] = { 24, 5000, 200, 17000, 1000, 120, 33000 };
	struct fallow_thread *threads[] = { world.thread, team_attach(team.heap) };

	for (enum fallow_space space = FALLOW_SPACE_OLD; space < FALLOW_SPACE_HUGE; space++) {
		size_t total = 0;

		for (size_t i = 0; total < 16 * MIB; i++) {
			const void *object = fallow_allocate_in(threads[i % 2], world.bytes,
								lengths[i % ARRAY_SIZE(lengths)],
								space, FALLOW_ALLOCATE_TRY);

			ASSERT_NE(NULL, object);
			total += fallow_object_size(object);
		}
		EXPECT_LE(world_space(space).committed_bytes, total + total / 8 + 2 * REGION);
	}
}

TEST_HARNESS_MAIN
