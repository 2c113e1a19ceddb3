/* SPDX-License-Identifier: MIT */
/* A table that cannot grow says why, and loses nothing. */
#include "base/kernel/inject.h"
#include "selftests/refs/support/world.h"

FIXTURE_WORLD(table);

FIXTURE_VARIANT(table)
{
	enum fallow_ref_kind kind;
	const char *full;
	const char *starved;
};

#define KIND_ADD(name, kind)                                        \
	FIXTURE_VARIANT_ADD(table, name)                            \
	{                                                           \
		kind, "*" #name "*full: * cell, 1000 row, 1 table", \
			"no memory for another " #name "*"          \
	}

KIND_ADD(handle, FALLOW_REF_HANDLE);
KIND_ADD(local, FALLOW_REF_LOCAL);
KIND_ADD(global, FALLOW_REF_GLOBAL);
KIND_ADD(weak, FALLOW_REF_WEAK);

/* Return: how many were made before one failed, or more than any table should hold. */
static size_t fill(enum fallow_ref_kind kind, const void *object)
{
	size_t count = 0;

	while (count <= FALLOW_REFS_MAX + MANY &&
	       fallow_ref_add(thread, kind, (fallow_value)object).word)
		count++;
	return count;
}

TEST_F_TIMEOUT(table, overflow_names_the_classes_that_fill_it, 120)
{
	const enum fallow_ref_kind kind = variant->kind;
	const struct fallow_scope scope = fallow_scope_open(thread);
	const struct fallow_ref first = refer(kind, row_new(ephemeron_row, 0));
	size_t count;

	for (size_t i = 0; i < 1000; i++)
		refer(kind, row_new(strong_row, 0));
	count = 1001 + fill(kind, cell_new(1));
	EXPECT_GE(count, FALLOW_REFS_MAX);
	EXPECT_LT(count, FALLOW_REFS_MAX + 256);
	EXPECT_EQ(ENOSPC, fallow_last_error(thread)->code);
	EXPECT_MATCH(variant->full, fallow_last_error(thread)->message);
	EXPECT_EQ(ephemeron_row, fallow_class_of(object_of(first)));

	if (kind == FALLOW_REF_HANDLE)
		fallow_scope_close(thread, scope);
	else if (kind == FALLOW_REF_LOCAL)
		fallow_ref_delete(thread, first);
	else
		fallow_ref_release(heap, first);
	EXPECT_EQ(2, id_at(refer(kind, cell_new(2))));

	/* The teardown would verify every one of them. */
	fallow_detach(thread);
	thread = NULL;
}

TEST_F(table, lack_of_memory_is_reported_and_passes)
{
	struct cell *cell = cell_new(1);
	const struct fallow_ref kept = hold(cell), first = refer(variant->kind, cell);

	fallow_inject(INJECT_MALLOC, 1, ENOMEM);
	EXPECT_LT(fill(variant->kind, cell), MANY);
	EXPECT_EQ(ENOMEM, fallow_last_error(thread)->code);
	EXPECT_MATCH(variant->starved, fallow_last_error(thread)->message);
	collect(FALLOW_COLLECT_FULL);
	fallow_inject(INJECT_MALLOC, 0, 0);
	EXPECT_EQ(1, id_at(first));
	EXPECT_EQ(1, id_at(refer(variant->kind, object_of(kept))));
}

FIXTURE_WORLD(starved);

TEST_F(starved, frames_contexts_finalizers_and_native_pointers_are_refused)
{
	struct cell *cell = cell_new(1);

	fallow_inject(INJECT_MALLOC, 1, ENOMEM);
	EXPECT_EQ(-ENOMEM, fallow_frame_push(thread));
	EXPECT_NULL(fallow_context_create(thread, NULL, 0));
	EXPECT_EQ(-ENOMEM, fallow_finalizer_add(thread, cell, NULL, NULL));
	EXPECT_NULL(fallow_native_add(thread, cell, NULL, NULL, MIB));
	fallow_inject(INJECT_MALLOC, 0, 0);
	collect(FALLOW_COLLECT_FULL);
	EXPECT_EQ(0, fallow_finalizers_run(thread));
	EXPECT_EQ(0, world_stats().native_bytes);
}

TEST_F_ABORT(starved, using_a_reference_that_failed_gives_the_cause, "never made*no memory")
{
	fallow_inject(INJECT_MALLOC, 1, ENOMEM);
	fallow_decode(thread, fallow_handle(thread, 0));
}

TEST_HARNESS_MAIN
