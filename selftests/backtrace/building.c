/* SPDX-License-Identifier: MIT */
/* Traces are built in chunks, keep their owners and go with their holders, in any kind of heap. */
#include "selftests/backtrace/support/stack.h"

#define NAN_MASK (UINT64_C(0xffff) << 48)
#define NAN_TAG (UINT64_C(0xfffc) << 48)

static const size_t depths[] = { 0, 1, 31, 32, 33, 64, 65, STACK_DEPTH };

FIXTURE(trace){};
FIXTURE_VARIANT(trace)
{
	struct fallow_heap_options options;
};
FIXTURE_VARIANT_ADD(trace, local){ { 0 } };
FIXTURE_VARIANT_ADD(trace, low_tag){ { .tag_mask = 1, .tag = 1 } };
FIXTURE_VARIANT_ADD(trace, nan_boxed){ { .tag_mask = NAN_MASK, .tag = NAN_TAG } };
FIXTURE_VARIANT_ADD(trace, barrier_free){ { .barrier_free = true } };
FIXTURE_VARIANT_ADD(trace, shared){ { .is_shared = true } };

FIXTURE_SETUP(trace)
{
	stack_open(variant->options);
}

static void capture(size_t depth, size_t cap)
{
	stack_enter(depth, 0);
	stack_keep(0, stack_capture(NULL, depth, cap));
}

TEST_F(trace, has_a_chunk_for_each_32_frames)
{
	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		capture(depths[i], SIZE_MAX);
		stack_check(stack_kept(0), depths[i], 0);
		world_collect(FALLOW_COLLECT_FULL);
		EXPECT_EQ(size_max(1, (depths[i] + 31) / 32),
			  world_count(fallow_class_of(stack_kept(0))));
	}
}

TEST_F(trace, keeps_its_owners_and_goes_with_its_exception)
{
	const struct fallow_class *chunk;
	struct vector *exception;

	capture(STACK_DEPTH, SIZE_MAX);
	chunk = fallow_class_of(stack_kept(0));
	exception = world_new(world.vector, 1, FALLOW_SPACE_NON_MOVABLE);
	exception->slots[0] = world.roots[0];
	world.roots[0] = (fallow_value)exception | variant->options.tag;
	world_collect_each();
	EXPECT_EQ(STACK_DEPTH, world_count(world.node));
	stack_check((void *)(exception->slots[0] & ~variant->options.tag), STACK_DEPTH, 0);
	world.roots[0] = 0;
	world_collect(FALLOW_COLLECT_OLD);
	EXPECT_EQ(0, world_count(chunk));
	EXPECT_EQ(0, world_count(world.node));
}

TEST_F_WITH(trace, survives_a_collection_at_every_chunk,
	    .env = { "FALLOW_STRESS=1", "FALLOW_VERIFY=on" })
{
	uint64_t before;

	stack_enter(99, 1);
	before = world_stats().full_collections;
	stack_keep(0, stack_capture(NULL, 99, SIZE_MAX));
	EXPECT_EQ(before + 4, world_stats().full_collections);
	stack_check(stack_kept(0), 99, 1);
}

TEST_F_WITH(trace, survives_being_preallocated_under_stress,
	    .env = { "FALLOW_STRESS=1", "FALLOW_VERIFY=on" })
{
	stack_keep(0, fallow_backtrace_preallocate(world.thread, 40 * CHUNK));
	EXPECT_EQ(40, world_count(fallow_class_of(stack_kept(0))));
	stack_enter(70, 0);
	stack_capture(stack_kept(0), 70, SIZE_MAX);
	world_collect_each();
	stack_check(stack_kept(0), 70, 0);
}

TEST_F(trace, depth_is_capped)
{
	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		capture(STACK_DEPTH, depths[i]);
		stack_check(stack_kept(0), depths[i], 0);
		EXPECT_EQ(depths[i] < STACK_DEPTH, stack_kept(0)->truncated);
		world_collect(FALLOW_COLLECT_FULL);
		EXPECT_EQ(depths[i], world_count(world.node));
	}
}

TEST_F(trace, preallocated_is_filled_without_allocating)
{
	for (size_t i = 0; i < ARRAY_SIZE(depths); i++) {
		struct fallow_heap_stats before;

		stack_keep(0, fallow_backtrace_preallocate(world.thread, depths[i]));
		stack_check(stack_kept(0), 0, 0);
		world_collect(FALLOW_COLLECT_OLD);
		stack_enter(depths[i], 0);
		before = world_stats();
		/* Any safepoint would now collect, and even the barrier's own table cannot grow. */
		fallow_request_collection(world.heap, FALLOW_COLLECT_YOUNG);
		fallow_inject(INJECT_MALLOC, 1, ENOMEM);
		EXPECT_EQ(stack_kept(0), stack_capture(stack_kept(0), depths[i], SIZE_MAX));
		fallow_inject(INJECT_MALLOC, 0, 0);
		EXPECT_EQ(before.allocated_bytes, world_stats().allocated_bytes);
		EXPECT_EQ(before.pause_ns, world_stats().pause_ns);
		world_collect_each();
		stack_check(stack_kept(0), depths[i], 0);
	}
}

TEST_F(trace, preallocated_is_refilled_when_old_and_lets_its_former_owners_go)
{
	static const size_t refills[] = { 96, 5, 200, 0, 64, 33 };

	stack_keep(0, fallow_backtrace_preallocate(world.thread, 96));
	for (size_t i = 0; i < ARRAY_SIZE(refills); i++) {
		world_collect(FALLOW_COLLECT_YOUNG);
		ASSERT_EQ(FALLOW_SPACE_OLD, fallow_space_of(stack_kept(0)));
		stack_enter(refills[i], 1000 * i);
		stack_capture(stack_kept(0), refills[i], SIZE_MAX);
		world_collect_each();
		stack_check(stack_kept(0), size_min(refills[i], 96), 1000 * i);
		EXPECT_EQ(size_min(refills[i], 96), world_count(world.node));
	}
}

TEST_F(trace, refilling_clears_hidden_marks)
{
	struct fallow_backtrace_builder builder;
	struct fallow_backtrace_frame frame;

	capture(2 * CHUNK, SIZE_MAX);
	fallow_backtrace_begin(&builder, world.thread, stack_kept(0), SIZE_MAX);
	fallow_backtrace_hide(&builder);
	while (fallow_backtrace_push(&builder, 0, 0, 0, 0))
		continue;
	fallow_backtrace_hide(&builder);
	fallow_backtrace_end(&builder);
	for (size_t i = 0; i < 2 * CHUNK; i++)
		EXPECT_TRUE(fallow_backtrace_read(stack_kept(0), i, &frame) && !frame.hidden);
}

TEST_F_ABORT(trace, collection_while_building_aborts, "no-safepoint scope")
{
	struct fallow_backtrace_builder builder;

	fallow_backtrace_begin(&builder, world.thread, NULL, SIZE_MAX);
	for (size_t i = 0; i <= CHUNK; i++)
		ASSERT_TRUE(fallow_backtrace_push(&builder, 0, 0, 0, 0));
	fallow_collect(world.thread, FALLOW_COLLECT_YOUNG);
}

TEST_F_ABORT(trace, safepoint_in_the_outer_of_two_scopes_aborts, "no-safepoint scope")
{
	fallow_no_safepoint_begin(world.thread);
	fallow_no_safepoint_begin(world.thread);
	fallow_no_safepoint_end(world.thread);
	fallow_request_collection(world.heap, FALLOW_COLLECT_YOUNG);
	fallow_safepoint(world.thread);
}

TEST_F_ABORT(trace, checked_build_catches_any_allocation_in_a_scope, "no-safepoint scope")
{
	if (!FALLOW_CHECKED)
		SKIP("this is not the checked build");
	world_litter(sizeof(struct node));
	fallow_no_safepoint_begin(world.thread);
	world_litter(sizeof(struct node));
}

TEST_WITH(allocation_that_collects_in_a_scope_aborts, .signal = SIGABRT,
	  .message = "fallow: *no-safepoint scope*")
{
	WORLD_OPEN(0);
	fallow_no_safepoint_begin(world.thread);
	world_litter(64 * MIB);
}

TEST(owner_that_is_no_reference_is_kept_as_it_is)
{
	struct fallow_backtrace_builder builder;
	struct fallow_backtrace_frame frame;

	STACK_OPEN(.tag_mask = 1);
	fallow_backtrace_begin(&builder, world.thread, NULL, SIZE_MAX);
	for (size_t i = 0; i < 2 * CHUNK; i++)
		fallow_backtrace_push(&builder, 0, 0, 0, 2 * i + 1);
	stack_keep(0, fallow_backtrace_end(&builder));
	world_collect_each();
	for (size_t i = 0; i < 2 * CHUNK; i++) {
		ASSERT_TRUE(fallow_backtrace_read(stack_kept(0), i, &frame));
		EXPECT_EQ(2 * i + 1, frame.owner);
	}
}

TEST_WITH(old_local_trace_keeps_and_follows_a_shared_owner, .env = { "FALLOW_STRESS=1000" })
{
	struct fallow_backtrace_builder builder;
	struct fallow_backtrace_frame frame;
	struct world shared;
	struct node *owner;

	WORLD_OPEN(.is_shared = true);
	ASSERT_EQ(0, fallow_remove_roots(world.thread, world.roots));
	shared = world;
	STACK_OPEN(.shared_heap = shared.heap);
	stack_keep(0, fallow_backtrace_preallocate(world.thread, 1));
	world_collect(FALLOW_COLLECT_FULL);
	owner = fallow_allocate(shared.thread, shared.node);
	owner->number = 42;
	fallow_backtrace_begin(&builder, world.thread, stack_kept(0), 1);
	fallow_backtrace_push(&builder, 0, 0, 0, (fallow_value)owner);
	fallow_backtrace_end(&builder);
	ASSERT_EQ(0, fallow_collect(shared.thread, FALLOW_COLLECT_FULL));
	ASSERT_TRUE(fallow_backtrace_read(stack_kept(0), 0, &frame));
	EXPECT_NE(owner, frame.owner);
	EXPECT_EQ(42, ((struct node *)frame.owner)->number);
}

TEST_HARNESS_MAIN
