/* SPDX-License-Identifier: MIT */
/* An exhausted heap yields a complete preallocated trace, and then recovers. */
#include <setjmp.h>

#include "selftests/backtrace/support/stack.h"

enum {
	TRACE,
	BALLAST,
	FRESH
};

static jmp_buf handler;
static bool throws;
static size_t reports;

static void out_of_memory(struct fallow_thread *thread, size_t size, enum fallow_space space,
			  void *data)
{
	(void)thread;
	(void)size;
	(void)space;
	(void)data;
	reports++;
	if (!throws)
		return;
	stack_capture(stack_kept(TRACE), STACK_DEPTH, SIZE_MAX);
	longjmp(handler, 1);
}

FIXTURE(full){};
FIXTURE_VARIANT(full)
{
	bool is_shared;
	bool barrier_free;
};
FIXTURE_VARIANT_ADD(full, local){ 0 };
FIXTURE_VARIANT_ADD(full, barrier_free){ .barrier_free = true };
FIXTURE_VARIANT_ADD(full, shared){ .is_shared = true };

FIXTURE_SETUP(full)
{
	STACK_OPEN(.limit = 2 * MIB, .out_of_memory = out_of_memory,
		   .is_shared = variant->is_shared, .barrier_free = variant->barrier_free);
	stack_keep(TRACE, fallow_backtrace_preallocate(world.thread, STACK_DEPTH));
}

static void expect_recovery(size_t first)
{
	world_keep(BALLAST, NULL);
	world_collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(2 * MIB, world_stats().limit_bytes);
	world_litter(4 * MIB);
	stack_enter(STACK_DEPTH, 0);
	stack_keep(FRESH, stack_capture(NULL, STACK_DEPTH, SIZE_MAX));
	world_collect_each();
	stack_check(stack_kept(FRESH), STACK_DEPTH, 0);
	stack_check(stack_kept(TRACE), STACK_DEPTH, first);
}

static void fill_until_thrown(void)
{
	throws = true;
	if (!setjmp(handler))
		FAIL("no error after %zu nodes", list_grow(BALLAST, SIZE_MAX, FALLOW_SPACE_YOUNG));
}

TEST_F(full, callback_throws_with_a_complete_trace_each_time)
{
	for (size_t round = 1; round <= 3; round++) {
		stack_enter(STACK_DEPTH, 1000 * round);
		fill_until_thrown();
		EXPECT_EQ(round, reports);
		stack_check(stack_kept(TRACE), STACK_DEPTH, 1000 * round);
		expect_recovery(1000 * round);
	}
}

TEST_F(full, trace_is_complete_with_even_the_overshoot_gone)
{
	stack_enter(STACK_DEPTH, 1000);
	list_grow(BALLAST, SIZE_MAX, FALLOW_SPACE_YOUNG);
	EXPECT_NULL(fallow_backtrace_preallocate(world.thread, STACK_DEPTH * CHUNK));
	EXPECT_EQ(ENOMEM, fallow_last_error(world.thread)->code);
	stack_capture(stack_kept(TRACE), STACK_DEPTH, SIZE_MAX);
	stack_check(stack_kept(TRACE), STACK_DEPTH, 1000);
	expect_recovery(1000);
}

/* Return: how many frames of an endless stack there was room for. */
static size_t capture_endless_stack(size_t root)
{
	struct fallow_backtrace_builder builder;
	uint32_t depth = 0;

	fallow_backtrace_begin(&builder, world.thread, NULL, SIZE_MAX);
	while (fallow_backtrace_push(&builder, 0, depth, 0, 0))
		depth++;
	EXPECT_FALSE(fallow_backtrace_push(&builder, 0, 0, 0, 0));
	fallow_backtrace_hide(&builder);
	world_keep(root, fallow_backtrace_end(&builder));
	return depth;
}

TEST_F(full, new_trace_keeps_what_fitted_or_is_null)
{
	const size_t depth = capture_endless_stack(BALLAST);
	struct fallow_backtrace_frame frame;

	fallow_verify(world.thread);
	EXPECT_EQ(depth, fallow_backtrace_depth(stack_kept(BALLAST)));
	EXPECT_TRUE(stack_kept(BALLAST)->truncated);
	ASSERT_TRUE(fallow_backtrace_read(stack_kept(BALLAST), depth - 1, &frame));
	EXPECT_EQ(depth - 1, frame.position);
	EXPECT_FALSE(frame.hidden);
	EXPECT_EQ(0, capture_endless_stack(FRESH));
	EXPECT_NULL(stack_kept(FRESH));
	world_collect(FALLOW_COLLECT_FULL);
}

TEST_F(full, callback_may_throw_out_of_a_push)
{
	const struct fallow_scope scope = fallow_scope_open(world.thread);

	stack_enter(STACK_DEPTH, 1000);
	throws = true;
	if (!setjmp(handler))
		FAIL("no error after %zu frames", capture_endless_stack(BALLAST));
	fallow_scope_close(world.thread, scope);
	expect_recovery(1000);
	EXPECT_EQ(1, reports);
}

TEST_HARNESS_MAIN
