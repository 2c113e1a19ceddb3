/* SPDX-License-Identifier: MIT */
/* Handles last until their scope closes. */
#include <setjmp.h>

#include "selftests/refs/support/world.h"

FIXTURE_COLLECTIONS(handle, false);

static struct fallow_ref handle_new(size_t id)
{
	return refer(FALLOW_REF_HANDLE, cell_new(id));
}

TEST_F(handle, thousands_follow_their_objects)
{
	struct fallow_ref handles[MANY];

	for (size_t i = 0; i < MANY; i++)
		handles[i] = handle_new(i);
	collect(variant->kind);
	collect(variant->kind);
	for (size_t i = 0; i < MANY; i++)
		ASSERT_EQ(i, id_at(handles[i]));
}

TEST_F(handle, closing_frees_only_the_inner_scopes_objects)
{
	const struct fallow_ref outer = handle_new(1);
	const struct fallow_scope scope = fallow_scope_open(thread);
	struct fallow_ref inner[MANY];

	for (size_t i = 0; i < MANY; i++)
		inner[i] = watch(object_of(handle_new(i)));
	fallow_scope_close(thread, scope);
	collect(variant->kind);
	EXPECT_EQ(1, id_at(outer));
	for (size_t i = 0; i < MANY; i++)
		ASSERT_TRUE(has_died(inner[i]));
}

TEST_F(handle, scope_may_begin_at_any_depth_and_close_repeatedly)
{
	struct fallow_ref kept[600];

	for (size_t depth = 0; depth < ARRAY_SIZE(kept); depth++) {
		const struct fallow_scope scope = fallow_scope_open(thread);

		for (size_t turn = 0; turn < 4; turn++) {
			for (size_t i = 0; i < turn * turn * turn * 10; i++)
				fallow_handle(thread, SMALL(i));
			fallow_scope_close(thread, scope);
		}
		kept[depth] = handle_new(depth);
	}
	collect(variant->kind);
	for (size_t depth = 0; depth < ARRAY_SIZE(kept); depth++)
		ASSERT_EQ(depth, id_at(kept[depth]));
}

static jmp_buf escape;
static struct fallow_ref abandoned[MANY];

static NOINLINE void open_scopes_and_jump(void)
{
	for (size_t i = 0; i < MANY; i++) {
		fallow_scope_open(thread);
		abandoned[i] = watch(object_of(handle_new(i)));
	}
	longjmp(escape, 1);
}

TEST_F(handle, closing_ends_the_scopes_that_a_longjmp_left_open)
{
	const struct fallow_ref outer = handle_new(1);
	const struct fallow_scope scope = fallow_scope_open(thread);

	if (!setjmp(escape))
		open_scopes_and_jump();
	fallow_scope_close(thread, scope);
	collect(variant->kind);
	EXPECT_EQ(1, id_at(outer));
	for (size_t i = 0; i < MANY; i++)
		ASSERT_TRUE(has_died(abandoned[i]));
}

TEST_F(handle, list_is_built_through_safepoints)
{
	const struct fallow_ref head = fallow_handle(thread, 0);
	size_t count = 0;

	for (size_t i = 0; i < 100; i++) {
		struct cell *cell = fallow_allocate(thread, cell_class);

		ASSERT_NE(NULL, cell);
		cell->id = i;
		cell->strong = fallow_decode(thread, head);
		fallow_ref_set(thread, head, (fallow_value)cell);
	}
	collect(variant->kind);
	for (const struct cell *cell = cell_of(head); cell; cell = (struct cell *)cell->strong)
		ASSERT_EQ(100 - ++count, cell->id);
	EXPECT_EQ(100, count);
}

TEST_F(handle, every_kind_keeps_tags_and_values_that_are_not_references)
{
	for (enum fallow_ref_kind kind = FALLOW_REF_HANDLE; kind <= FALLOW_REF_WEAK; kind++) {
		const struct fallow_ref plain = handle_new(kind);
		const fallow_value address = fallow_decode(thread, plain);
		const struct fallow_ref tagged = fallow_ref_add(thread, kind, address | TAGS);
		const struct fallow_ref odd = fallow_ref_add(thread, kind, address | 1);
		const struct fallow_ref zero = fallow_ref_add(thread, kind, 0);

		collect(variant->kind);
		EXPECT_EQ(kind, fallow_ref_kind_of(tagged));
		EXPECT_EQ(fallow_decode(thread, plain) | TAGS, fallow_decode(thread, tagged));
		EXPECT_EQ(address | 1, fallow_decode(thread, odd));
		EXPECT_EQ(0, fallow_decode_slow(thread, zero));
	}
}

TEST_F(handle, every_kind_can_be_set_to_a_young_object_later)
{
	for (enum fallow_ref_kind kind = FALLOW_REF_HANDLE; kind <= FALLOW_REF_WEAK; kind++) {
		const struct fallow_ref ref = fallow_ref_add(thread, kind, 0);
		struct cell *cell;

		collect(variant->kind);
		cell = cell_new(7);
		fallow_ref_set(thread, ref, (fallow_value)cell);
		if (kind == FALLOW_REF_WEAK)
			hold(cell);
		collect(variant->kind);
		EXPECT_EQ(7, id_at(ref));
	}
}

TEST_HARNESS_MAIN
