/* SPDX-License-Identifier: MIT */
/* A weak slot follows its object, and is cleared when nothing else keeps that alive. */
#include "base/kernel/inject.h"
#include "selftests/refs/support/world.h"

FIXTURE_COLLECTIONS(slot, false);

/* Points every slot of @row at a new cell, and keeps the odd ones alive. */
static void fill(struct fallow_ref ref)
{
	struct row *row = object_of(ref);
	struct row *keeper = row_new(strong_row, row->array.length);

	hold(keeper);
	for (size_t i = 0; i < row->array.length; i++) {
		STORE(row, slots[i], (fallow_value)cell_new(i) | TAGS);
		keeper->slots[i] = i % 2 ? row->slots[i] : 0;
	}
}

static void expect_only_odd_slots_set(struct fallow_ref ref)
{
	const struct row *row = object_of(ref);

	for (size_t i = 0; i < row->array.length; i += 2) {
		ASSERT_EQ(CLEARED, fallow_load_weak(thread, &row->slots[i]));
		ASSERT_EQ(i + 1, id_of(fallow_load_weak(thread, &row->slots[i + 1]) ^ TAGS));
	}
}

TEST_F(slot, of_a_young_object_follows_or_is_cleared)
{
	const struct fallow_ref row = hold(row_new(weak_row, MANY));

	fill(row);
	collect(variant->kind);
	expect_only_odd_slots_set(row);
}

TEST_F(slot, of_an_old_or_huge_object_follows_or_is_cleared)
{
	const size_t lengths[] = { 2, MANY, 30000 };

	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		const struct fallow_ref row = hold(row_new(weak_row, lengths[i]));

		collect(FALLOW_COLLECT_YOUNG);
		fill(row);
		collect(variant->kind);
		expect_only_odd_slots_set(row);
	}
}

TEST_F(slot, is_cleared_when_a_target_in_any_mortal_space_dies)
{
	struct row *row = row_new(weak_row, 5);
	const struct fallow_ref ref = hold(row);

	row->slots[0] = (fallow_value)cell_in(FALLOW_SPACE_OLD, 0);
	row->slots[1] = (fallow_value)cell_in(FALLOW_SPACE_NON_MOVABLE, 1);
	row->slots[2] = (fallow_value)row_new(strong_row, MIB / 8);
	row->slots[3] = (fallow_value)cell_in(FALLOW_SPACE_READ_ONLY, 3);
	row->slots[4] = SMALL(4);
	collect(variant->kind);
	collect(FALLOW_COLLECT_OLD);
	row = object_of(ref);
	for (size_t i = 0; i < 3; i++)
		EXPECT_EQ(CLEARED, fallow_load_weak(thread, &row->slots[i]));
	EXPECT_EQ(3, id_of(fallow_load_weak(thread, &row->slots[3])));
	EXPECT_EQ(SMALL(4), fallow_load_weak(thread, &row->slots[4]));
}

static fallow_value outside[4];

static void trace_outside(void *object, struct fallow_visitor *visitor)
{
	(void)object;
	fallow_visit_weak(visitor, &outside[0]);
	fallow_visit_weak(visitor, &outside[1]);
	fallow_visit_ephemeron(visitor, &outside[2], &outside[3]);
}

TEST_F(slot, that_a_trace_callback_reports_behaves_alike)
{
	const struct fallow_class_options options = {
		.size = sizeof(options),
		.name = "proxy",
		.fixed_size = sizeof(struct row),
		.element_size = 1,
		.trace = trace_outside,
	};
	const struct fallow_ref key = hold(cell_new(1));

	hold(row_new(fallow_class_create(&options, NULL), 0));
	outside[0] = (fallow_value)cell_new(0);
	outside[2] = fallow_decode(thread, key);
	outside[1] = outside[3] = (fallow_value)cell_new(3);
	collect(variant->kind);
	EXPECT_EQ(CLEARED, outside[0]);
	EXPECT_EQ(3, id_of(outside[1]));
	EXPECT_EQ(object_of(key), outside[2]);
	EXPECT_EQ(outside[1], outside[3]);
}

TEST_F(slot, never_dangles_when_the_collector_has_no_memory)
{
	const struct fallow_ref ref = hold(row_new(weak_row, MANY));
	const struct row *row;

	fill(ref);
	fallow_inject(INJECT_MALLOC, 1, ENOMEM);
	collect(variant->kind);
	fallow_inject(INJECT_MALLOC, 0, 0);
	EXPECT_LT(0, fallow_injected(INJECT_MALLOC));
	row = object_of(ref);
	for (size_t i = 0; i < MANY; i++) {
		const fallow_value value = fallow_load_weak(thread, &row->slots[i]);

		ASSERT_TRUE(value == CLEARED || id_of(value ^ TAGS) == i);
	}
	collect(FALLOW_COLLECT_OLD);
	expect_only_odd_slots_set(ref);
}

TEST_HARNESS_MAIN
