/* SPDX-License-Identifier: MIT */
/* Captures the imaginary stack as a runtime would, and checks what comes back. */
#include "selftests/backtrace/support/stack.h"

/* It is no object's address, though it looks like one. */
#define METHOD(index) (0x10000 + 8 * (index))
#define POSITION(index) (UINT32_MAX - (uint32_t)(index))
#define VERSION(index) (7 * (index))
#define IS_HIDDEN(index) ((index) % 3 == 1)

static fallow_value owners[STACK_DEPTH], tag;

void stack_open(struct fallow_heap_options options)
{
	tag = options.tag;
	world_open(options);
	ASSERT_EQ(0, fallow_add_roots(world.thread, owners, STACK_DEPTH));
}

void stack_enter(size_t depth, size_t first)
{
	for (size_t i = 0; i < depth; i++)
		owners[i] = (fallow_value)world_node(first + i, FALLOW_SPACE_YOUNG) | tag;
}

struct fallow_backtrace *stack_capture(struct fallow_backtrace *preallocated, size_t depth,
				       size_t cap)
{
	struct fallow_backtrace_builder builder;
	struct fallow_backtrace *trace;
	size_t pushed = 0;

	fallow_backtrace_begin(&builder, world.thread, preallocated, cap);
	for (size_t i = 0; i < depth; i++) {
		const fallow_value owner = owners[i];

		owners[i] = 0;
		pushed +=
			fallow_backtrace_push(&builder, METHOD(i), POSITION(i), VERSION(i), owner);
		if (IS_HIDDEN(i))
			fallow_backtrace_hide(&builder);
	}
	trace = fallow_backtrace_end(&builder);
	EXPECT_EQ(pushed, fallow_backtrace_depth(trace));
	EXPECT_TRUE(!trace || trace->truncated == (pushed < depth));
	return trace;
}

void stack_check(const struct fallow_backtrace *trace, size_t depth, size_t first)
{
	struct fallow_backtrace_frame frame;

	ASSERT_NE(NULL, trace);
	ASSERT_EQ(depth, fallow_backtrace_depth(trace));
	for (size_t i = 0; i < depth; i++) {
		ASSERT_TRUE(fallow_backtrace_read(trace, i, &frame));
		ASSERT_EQ(METHOD(i), frame.method);
		ASSERT_EQ(POSITION(i), frame.position);
		ASSERT_EQ(VERSION(i), frame.version);
		ASSERT_EQ(IS_HIDDEN(i), frame.hidden);
		ASSERT_EQ(tag, frame.owner & tag);
		ASSERT_EQ(first + i, ((const struct node *)(frame.owner & ~tag))->number);
	}
	EXPECT_FALSE(fallow_backtrace_read(trace, depth, &frame));
	EXPECT_FALSE(fallow_backtrace_read(trace, SIZE_MAX, &frame));
}

void stack_keep(size_t root, const struct fallow_backtrace *trace)
{
	ASSERT_NE(NULL, trace);
	world.roots[root] = (fallow_value)trace | tag;
}

struct fallow_backtrace *stack_kept(size_t root)
{
	return (struct fallow_backtrace *)(world.roots[root] & ~tag);
}
