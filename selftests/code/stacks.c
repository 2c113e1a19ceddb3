/* SPDX-License-Identifier: MIT */
/* A profile's stacks go on past generated code. */
#include "selftests/code/support/space.h"

#define SITE __attribute__((noinline))

static const struct fallow_code *outer, *inner;
static void *volatile sink;

static SITE void allocate(void)
{
	sink = fallow_malloc(64 * MIB);
}

static SITE void call_inner(void)
{
	((void (*)(void (*)(void)))(uintptr_t)inner->start)(allocate);
	sink = NULL;
}

static SITE void call_outer(void)
{
	((void (*)(void (*)(void)))(uintptr_t)outer->start)(call_inner);
	sink = NULL;
}

static const struct fallow_code *install_caller(const char *name, void (*emit)(void *to))
{
	char bytes[EMIT_SIZE] = { 0 };
	const struct fallow_code *code;

	emit(bytes);
	code = fallow_code_install(space, bytes, sizeof(bytes), name, NULL);
	ASSERT_NE(NULL, code);
	return code;
}

static void expect_stack(void (*emit_outer)(void *to), const char *pattern)
{
	char stacks[4096];

	ASSERT_NE(NULL, SPACE_TRY());
	outer = install_caller("outer", emit_outer);
	inner = install_caller("inner", emit_framed_caller);
	call_outer();
	ASSERT_EQ(0, fallow_profile_write(0, "stacks", FALLOW_PROFILE_FOLDED, NULL));
	process_read_file("stacks", stacks, sizeof(stacks));
	EXPECT_MATCH(pattern, stacks);
}

TEST_WITH(frame_pointers_lead_through_generated_code, .env = { "FALLOW_PROFILE=/dev/null" })
{
	expect_stack(emit_framed_caller,
		     "*;body_run;*;call_outer;outer;call_inner;inner;allocate *");
}

TEST_WITH(code_with_a_number_for_its_frame_pointer_ends_the_stack,
	  .env = { "FALLOW_PROFILE=/dev/null" })
{
	expect_stack(emit_misframed_caller, "outer;call_inner;inner;allocate *");
}

TEST_HARNESS_MAIN
