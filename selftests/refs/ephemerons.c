/* SPDX-License-Identifier: MIT */
/* An ephemeron's value is alive only while its key is. */
#include "base/kernel/inject.h"
#include "selftests/refs/support/world.h"

FIXTURE_COLLECTIONS(ephemeron, false);

static void put(struct row *table, size_t index, const void *key, const void *value)
{
	STORE(table, slots[2 * index], key);
	STORE(table, slots[2 * index + 1], value);
}

static fallow_value key_at(const struct row *table, size_t index)
{
	return fallow_load_weak(thread, &table->slots[2 * index]);
}

static fallow_value value_at(const struct row *table, size_t index)
{
	return fallow_load_weak(thread, &table->slots[2 * index + 1]);
}

static void expect_all_cleared(const struct row *table)
{
	for (size_t i = 0; i < table->array.length; i++)
		ASSERT_TRUE(key_at(table, i) == CLEARED && value_at(table, i) == CLEARED);
}

TEST_F(ephemeron, value_lives_as_long_as_its_key)
{
	const struct fallow_ref table = hold(row_new(ephemeron_row, 1)), key = hold(cell_new(1));
	const struct fallow_ref value = watch(cell_new(2));

	put(object_of(table), 0, object_of(key), object_of(value));
	collect(variant->kind);
	EXPECT_EQ(object_of(key), key_at(object_of(table), 0));
	EXPECT_EQ(object_of(value), value_at(object_of(table), 0));
	EXPECT_EQ(2, id_at(value));
	fallow_ref_delete(thread, key);
	collect(FALLOW_COLLECT_OLD);
	expect_all_cleared(object_of(table));
	EXPECT_TRUE(has_died(value));
}

TEST_F(ephemeron, value_dies_with_its_table_though_the_key_lives)
{
	const struct fallow_ref key = hold(cell_new(1)), value = watch(cell_new(2));

	put(row_new(ephemeron_row, 1), 0, object_of(key), object_of(value));
	collect(variant->kind);
	EXPECT_TRUE(has_died(value));
}

TEST_F(ephemeron, values_that_reach_their_own_or_each_others_keys_keep_nothing)
{
	const struct fallow_ref table = hold(row_new(ephemeron_row, 3));
	struct cell *own = cell_new(0), *value = cell_new(1), *a = cell_new(2), *b = cell_new(3);

	value->strong = (fallow_value)own;
	put(object_of(table), 0, own, value);
	put(object_of(table), 1, a, b);
	put(object_of(table), 2, b, a);
	collect(variant->kind);
	expect_all_cleared(object_of(table));
}

TEST_F(ephemeron, old_table_takes_young_keys_and_values)
{
	const struct fallow_ref ref = hold(row_new(ephemeron_row, MANY));
	const struct fallow_ref old_key = hold(cell_new(0));
	struct row *table;

	collect(FALLOW_COLLECT_YOUNG);
	table = object_of(ref);
	put(table, 0, object_of(old_key), cell_new(10));
	put(table, 1, object_of(hold(cell_new(1))), cell_new(11));
	put(table, 2, (void *)SMALL(2), cell_new(12));
	put(table, 3, cell_new(3), object_of(old_key));
	collect(variant->kind);
	table = object_of(ref);
	for (size_t i = 0; i < 3; i++)
		EXPECT_EQ(10 + i, id_of(value_at(table, i)));
	EXPECT_EQ(CLEARED, key_at(table, 3));
	EXPECT_EQ(CLEARED, value_at(table, 3));
}

/* Alternates between the table's halves, running down each, so that no order of passes suits. */
static size_t chain_place(size_t link, size_t length)
{
	return (link % 2 ? length : length / 2) - 1 - link / 2;
}

/* Makes each value the next one's key. Return: the first key. */
static struct fallow_ref chain_make(struct row *table)
{
	struct cell *key = cell_new(0);
	const struct fallow_ref first = hold(key);

	for (size_t link = 0; link < table->array.length; link++) {
		struct cell *value = cell_new(link + 1);

		put(table, chain_place(link, table->array.length), key, value);
		key = value;
	}
	return first;
}

static void chain_expect_whole(const struct row *table)
{
	for (size_t link = 0; link < table->array.length; link++) {
		const size_t place = chain_place(link, table->array.length);

		ASSERT_EQ(link, id_of(key_at(table, place)));
		ASSERT_EQ(link + 1, id_of(value_at(table, place)));
	}
}

/* A collector that took a pass for each link would need hours. */
TEST_F(ephemeron, chain_of_200000_in_the_worst_order_hangs_on_its_first_key)
{
	const struct fallow_ref table = hold(row_new(ephemeron_row, 200000));
	const struct fallow_ref first = chain_make(object_of(table));

	collect(variant->kind);
	chain_expect_whole(object_of(table));
	fallow_ref_delete(thread, first);
	collect(FALLOW_COLLECT_OLD);
	expect_all_cleared(object_of(table));
}

TEST_F(ephemeron, chain_survives_a_collector_that_is_short_of_memory)
{
	for (unsigned int period = 1; period <= 4; period++) {
		const struct fallow_ref table = hold(row_new(ephemeron_row, MANY));

		chain_make(object_of(table));
		fallow_inject(INJECT_MALLOC, period, ENOMEM);
		collect(variant->kind);
		fallow_inject(INJECT_MALLOC, 0, 0);
		chain_expect_whole(object_of(table));
	}
	EXPECT_LT(0, fallow_injected(INJECT_MALLOC));
}

/* Each table has the next as a value, under a key that only its own later entry keeps. */
TEST_F(ephemeron, tables_nest_as_values)
{
	struct cell *key = cell_new(0);
	struct row *table = row_new(ephemeron_row, 3);
	const struct fallow_ref outermost = hold(table);

	hold(key);
	for (size_t depth = 1; depth <= MANY; depth++) {
		struct row *inner = row_new(ephemeron_row, 3);
		struct cell *next_key = cell_new(depth);

		put(table, 0, next_key, inner);
		put(table, 1, key, next_key);
		put(table, 2, cell_new(0), inner);
		table = inner;
		key = next_key;
	}
	collect(variant->kind);
	table = object_of(outermost);
	for (size_t depth = 1; depth <= MANY; depth++) {
		ASSERT_EQ(depth, id_of(key_at(table, 0)));
		ASSERT_EQ(CLEARED, value_at(table, 2));
		table = (struct row *)value_at(table, 0);
	}
}

TEST_HARNESS_MAIN
