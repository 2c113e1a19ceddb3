/* SPDX-License-Identifier: MIT */
/* Blocks are reserved, written, published, found and freed. */
#include <stdlib.h>
#include <sys/mman.h>

#include "selftests/code/support/space.h"

#define BATCH 64

FIXTURE_SPACE(block);

TEST_F(block, installed_code_runs_and_describes_itself)
{
	char bytes[EMIT_SIZE] = { 0 }, name[] = "answer";
	struct fallow_code *code;

	emit_constant(bytes, 42);
	code = fallow_code_install(space, bytes, sizeof(bytes), name, &error);
	ASSERT_NE(NULL, code);
	name[0] = '?';
	EXPECT_EQ(42, call(code));
	EXPECT_EQ(sizeof(bytes), code->size);
	EXPECT_STREQ("answer", code->name);
	EXPECT_NULL(code->owner);
	EXPECT_EQ(0, (uintptr_t)code->start % 64);
	EXPECT_EQ(variant->mode, space_stats().mode);
	EXPECT_EQ(0, (uintptr_t)space_stats().start % geometry_page());
}

TEST_F(block, batch_packs_into_shared_pages_under_one_toggle)
{
	struct fallow_code_scope *scope = begin(0);
	struct fallow_code *codes[BATCH];

	for (size_t i = 0; i < BATCH; i++)
		codes[i] = add(scope, 256, i);
	end(scope);
	for (size_t i = 0; i < BATCH; i++)
		EXPECT_EQ(i, call(codes[i]));
	EXPECT_EQ(align_up((size_t)BATCH * 256, geometry_page()), space_stats().committed_bytes);
	EXPECT_EQ(variant->mode == FALLOW_CODE_MPROTECT && !variant->may_copy,
		  space_stats().toggles);
	EXPECT_EQ(variant->may_copy ? space_stats().committed_bytes : 0,
		  space_stats().copied_bytes);
}

TEST_F(block, blocks_of_a_scope_may_branch_to_each_other)
{
	struct fallow_code_scope *scope = begin(0);
	struct fallow_code *first = add(scope, EMIT_SIZE, 1);
	struct fallow_code *last = add(scope, 100 * KIB, 2);

	emit_jump(fallow_code_writable(scope, first), first->start, last->start);
	end(scope);
	EXPECT_EQ(2, call(first));
}

TEST_F(block, inner_scope_publishes_its_own_and_leaves_the_outer_open)
{
	struct fallow_code_scope *outer = begin(0), *overlapping;
	struct fallow_code *slow = add(outer, EMIT_SIZE, 1), *late;

	EXPECT_EQ(2, call(install(EMIT_SIZE, 2)));
	EXPECT_NULL(fallow_code_find(slow->start));
	emit_constant(fallow_code_writable(outer, slow), 3);
	overlapping = begin(0);
	end(outer);
	late = add(overlapping, EMIT_SIZE, 4);
	end(overlapping);
	EXPECT_EQ(3, call(slow));
	EXPECT_EQ(4, call(late));
	EXPECT_TRUE(write_faults(late->start));
}

TEST_F(block, all_that_was_not_written_is_traps)
{
	struct fallow_code_scope *scope = begin(0);
	struct fallow_code *code = add(scope, 200, 1);

	fallow_code_free(add(scope, 200, 2));
	end(scope);
	EXPECT_TRUE(
		emit_is_traps((const char *)code->start + EMIT_SIZE, geometry_page() - EMIT_SIZE));
	EXPECT_EQ(1, space_stats().blocks);
}

TEST_F_SIGNAL(block, freed_code_traps_once_its_page_may_be_written, SIGTRAP)
{
	struct fallow_code_scope *scope = begin(0);
	struct fallow_code *kept = add(scope, EMIT_SIZE, 1), *freed = add(scope, EMIT_SIZE, 2);
	const void *start = freed->start;

	end(scope);
	fallow_code_free(freed);
	if (variant->mode == FALLOW_CODE_MPROTECT) {
		ASSERT_EQ(2, emit_run(start, 0));
		change(kept, 3);
	}
	emit_run(start, 0);
}

TEST_F(block, empty_pages_go_back_to_the_kernel)
{
	enum {
		COUNT = 2000
	};
	static struct fallow_code *codes[COUNT];
	struct fallow_code_scope *scope = begin(0);
	void *start = (void *)space_stats().start;
	size_t size;

	for (size_t i = 0; i < COUNT; i++)
		codes[i] = add(scope, 1000, i);
	end(scope);
	size = space_stats().committed_bytes;
	EXPECT_EQ(size, process_resident_in(start, size));
	for (size_t i = 0; i < COUNT; i++)
		fallow_code_free(codes[i * 7 % COUNT]);
	EXPECT_EQ(0, space_stats().committed_bytes + space_stats().used_bytes);
	EXPECT_LE(process_resident_in(start, size), 16 * geometry_page());
	EXPECT_EQ(start, install(size, 5)->start);
}

TEST_F(block, oversize_code_has_pages_of_its_own)
{
	struct fallow_code_scope *scope = begin(0);
	struct fallow_code *before = add(scope, EMIT_SIZE, 1), *huge = add(scope, 3 * MIB + 100, 2);
	struct fallow_code *after = add(scope, EMIT_SIZE, 3);
	char *start = (char *)huge->start;

	emit_constant((char *)fallow_code_writable(scope, huge) + 3 * MIB, 4);
	end(scope);
	EXPECT_EQ(0, (uintptr_t)start % geometry_page());
	EXPECT_EQ(4, emit_run(start + 3 * MIB, 0));
	EXPECT_EQ(huge, fallow_code_find(start + 2 * MIB + 1));
	fallow_code_free(huge);
	EXPECT_EQ(0, process_resident_in(start, 3 * MIB + geometry_page()));
	EXPECT_EQ(4, call(before) + call(after));
}

TEST_F(block, locked_pages_lose_their_code_and_are_used_again)
{
	struct fallow_code *code = install(20 * geometry_page(), 1);
	const void *start = code->start;

	ASSERT_EQ(0, mlock2(start, geometry_page(), MLOCK_ONFAULT));
	fallow_code_free(code);
	EXPECT_TRUE(variant->mode != FALLOW_CODE_MPROTECT || emit_is_traps(start, EMIT_SIZE));
	EXPECT_EQ(2, call(code = install(EMIT_SIZE, 2)));
	EXPECT_EQ(start, code->start);
}

TEST_F(block, every_byte_of_a_block_and_no_other_leads_back_to_it)
{
	struct fallow_code_space *first = space;
	struct fallow_code *codes[2] = { install(1000, 1) };

	ASSERT_NE(NULL, SPACE_TRY(.mode = variant->mode));
	codes[1] = install(10000, 2);
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++) {
		const char *start = codes[i]->start;

		for (size_t at = 0; at < codes[i]->size + 200; at++)
			ASSERT_EQ(at < codes[i]->size ? codes[i] : NULL,
				  fallow_code_find(start + at));
		fallow_code_free(codes[i]);
		EXPECT_NULL(fallow_code_find(start));
	}
	EXPECT_NULL(fallow_code_find(NULL));
	EXPECT_NULL(fallow_code_find(&error));
	fallow_code_space_destroy(first);
}

TEST_F(block, full_space_says_so_and_recovers)
{
	const struct fallow_code_options limits[] = { { .limit = 256 * KIB }, { .range = MIB } };
	static const char bytes[64 * KIB];

	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		struct fallow_code *last = NULL, *code;

		fallow_code_space_destroy(space);
		ASSERT_NE(NULL, SPACE_TRY(limits[i].range, limits[i].limit, NULL, variant->mode));
		while ((code = fallow_code_install(space, bytes, sizeof(bytes), "filler", &error)))
			last = code;
		EXPECT_EQ(ENOMEM, error.code);
		EXPECT_MATCH(i ? "no room*range is 1048576*" : "no room*limit is 262144*",
			     error.message);
		EXPECT_EQ(limits[i].range + limits[i].limit, space_stats().used_bytes);
		fallow_code_free(last);
		EXPECT_EQ(7, call(install(sizeof(bytes), 7)));
	}
}

static uint64_t eleven(void)
{
	return 11;
}

TEST_F(block, near_space_reaches_its_address_by_direct_branches)
{
	struct fallow_code_scope *scope;
	struct fallow_code *ends[2];

	fallow_code_space_destroy(space);
	ASSERT_NE(NULL, SPACE_TRY(.range = 4 * MIB, .near = (void *)(uintptr_t)eleven,
				  .mode = variant->mode));
	scope = begin(0);
	ends[0] = add(scope, 4 * MIB - 64 * KIB, 0);
	ends[1] = add(scope, 64 * KIB, 0);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		emit_jump(fallow_code_writable(scope, ends[i]), ends[i]->start,
			  (void *)(uintptr_t)eleven);
	end(scope);
	EXPECT_EQ(22, call(ends[0]) + call(ends[1]));
}

/* Each block is filled with its own number, so that any overlap shows. */
TEST_F(block, random_sizes_never_overlap_and_all_merge_again)
{
	static struct fallow_code *codes[500];
	unsigned int seed = 1;

	for (size_t round = 0; round < 1500; round++) {
		struct fallow_code_scope *scope =
			begin(rand_r(&seed) % 2 ? FALLOW_CODE_QUIESCENT : 0);

		for (size_t left = rand_r(&seed) % 6; left; left--) {
			const size_t i = rand_r(&seed) % ARRAY_SIZE(codes);
			const size_t size = EMIT_SIZE + rand_r(&seed) % (16U << rand_r(&seed) % 15);

			fallow_code_free(codes[i]);
			codes[i] = add(scope, size, i);
			memset((char *)fallow_code_writable(scope, codes[i]) + EMIT_SIZE, (int)i,
			       size - EMIT_SIZE);
		}
		end(scope);
		for (size_t i = 0; round % 100 == 99 && i < ARRAY_SIZE(codes); i++) {
			const unsigned char *bytes = codes[i] ? codes[i]->start : NULL;

			for (size_t at = EMIT_SIZE; bytes && at < codes[i]->size; at += 61)
				ASSERT_EQ(i % 256, bytes[at]);
			ASSERT_TRUE(!bytes ||
				    (call(codes[i]) == i && fallow_code_find(bytes) == codes[i]));
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		fallow_code_free(codes[i]);
	EXPECT_EQ(0, space_stats().committed_bytes + space_stats().blocks);
	EXPECT_EQ(9, call(install(space_stats().range_bytes, 9)));
}

TEST_HARNESS_MAIN
