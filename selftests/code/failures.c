/* SPDX-License-Identifier: MIT */
/* Bad arguments, misuse and failing system calls are reported, and lose nothing. */
#include "base/kernel/inject.h"
#include "selftests/code/support/space.h"

FIXTURE_SPACE(failing);

TEST(bad_options_are_refused)
{
	EXPECT_NULL(SPACE_TRY(.range = 1000));
	EXPECT_MATCH("*range must be from 1 MiB*not 1000 bytes", error.message);
	EXPECT_NULL(SPACE_TRY(.range = 3 * GIB));
	EXPECT_NULL(SPACE_TRY(.limit = 1));
	EXPECT_MATCH("*at least a page*", error.message);
	EXPECT_NULL(SPACE_TRY(.mode = (enum fallow_code_mode)9));
	EXPECT_EQ(EINVAL, error.code);
	EXPECT_NULL(fallow_code_space_create(&(struct fallow_code_options){ 0 }, &error));
	EXPECT_MATCH("*size of struct fallow_code_options*", error.message);
	EXPECT_NULL(SPACE_TRY(.near = (void *)-4096L));
	EXPECT_MATCH("no * MiB of addresses are free within*", error.message);
}

TEST_F(failing, bad_sizes_and_offsets_are_refused)
{
	struct fallow_code *code = install(100, 1);
	struct fallow_code_scope *scope = begin(FALLOW_CODE_QUIESCENT);

	EXPECT_NULL(fallow_code_begin(space, 2, &error));
	EXPECT_NULL(fallow_code_reserve(scope, 0, NULL, &error));
	EXPECT_EQ(EINVAL, error.code);
	EXPECT_NULL(fallow_code_reserve(scope, SIZE_MAX, NULL, &error));
	EXPECT_EQ(ENOMEM, error.code);
	EXPECT_EQ(-EINVAL, fallow_code_patch(scope, code, 97, "four", 4, &error));
	EXPECT_EQ(-EINVAL, fallow_code_patch(scope, code, SIZE_MAX, "four", 4, &error));
	EXPECT_EQ(-EINVAL, fallow_code_patch(scope, add(scope, 100, 2), 0, "four", 4, &error));
	end(scope);
	EXPECT_EQ(1, call(code));
}

TEST_F_ABORT(failing, double_free_aborts, "has been freed already")
{
	struct fallow_code *code = install(EMIT_SIZE, 1);

	fallow_code_free(code);
	fallow_code_free(code);
}

TEST_F_ABORT(failing, ended_scope_aborts, "fallow_code_reserve: the scope has ended")
{
	struct fallow_code_scope *scope = begin(0);

	end(scope);
	add(scope, EMIT_SIZE, 1);
}

TEST_F_ABORT(failing, writing_published_code_without_a_patch_aborts, "is not new in this scope")
{
	const struct fallow_code *code = install(EMIT_SIZE, 1);

	fallow_code_writable(begin(0), code);
}

TEST_F_ABORT(failing, destroying_a_space_under_a_scope_aborts, "while a scope is open")
{
	begin(0);
	fallow_code_space_destroy(space);
}

static const enum inject_call calls[] = {
	INJECT_MMAP,	  INJECT_MREMAP,	INJECT_MADVISE,	  INJECT_MPROTECT,
	INJECT_MALLOC,	  INJECT_PKEY,		INJECT_PROC_MEM,  INJECT_MEMBARRIER,
	INJECT_UFFD_OPEN, INJECT_UFFD_REGISTER, INJECT_UFFD_COPY,
};

static void install_what_can_be(struct fallow_code **codes, size_t count)
{
	static char bytes[200 * KIB];

	for (size_t i = 0; i < 4 * count; i++) {
		struct fallow_code **code = &codes[i % count];

		fallow_code_free(*code);
		emit_constant(bytes, i % count);
		error.code = 0;
		*code = fallow_code_install(space, bytes, i % 7 ? 1000 : sizeof(bytes), "f",
					    &error);
		ASSERT_EQ(*code ? 0 : ENOMEM, error.code);
	}
}

TEST_F(failing, any_call_may_fail_at_any_time)
{
	for (size_t i = 0; i < 4 * ARRAY_SIZE(calls); i++) {
		struct fallow_code *codes[8] = { 0 };
		size_t blocks = 0;

		fallow_code_space_destroy(space);
		fallow_inject(calls[i / 4], 1 + i % 4 * 2, ENOMEM);
		if (SPACE_TRY(.mode = variant->mode))
			install_what_can_be(codes, ARRAY_SIZE(codes));
		fallow_inject(calls[i / 4], 0, 0);
		if (!space)
			continue;
		for (size_t k = 0; k < ARRAY_SIZE(codes); k++) {
			blocks += codes[k] != NULL;
			ASSERT_TRUE(!codes[k] || call(codes[k]) == k);
		}
		EXPECT_EQ(blocks, space_stats().blocks);
		EXPECT_EQ(1, call(install(MIB, 1)));
		EXPECT_EQ(0, writable_and_executable_mappings());
	}
}

TEST_HARNESS_MAIN
