/* SPDX-License-Identifier: MIT */
/* Hash tables lose no entry as others are removed or moved around it. */
#include "base/data/table.h"
#include "selftests/harness/harness.h"

static void fill(struct table *table, uintptr_t first, uintptr_t last)
{
	for (uintptr_t key = first; key <= last; key++)
		table_add(table, key)->value = ~key;
}

static bool is_multiple(struct table_entry *entry, void *step)
{
	return entry->key % *(uintptr_t *)step == 0;
}

static void expect_multiples(const struct table *table, uintptr_t step, uintptr_t last)
{
	EXPECT_EQ(last / step, table->count);
	for (uintptr_t key = 1; key <= last; key++) {
		const struct table_entry *entry = table_find(table, key);

		ASSERT_EQ(key % step ? 0 : ~key, entry ? entry->value : 0);
	}
}

TEST(filter_keeps_exactly_what_it_is_told_to)
{
	for (uintptr_t last = 0; last < 3000; last += 1 + last / 8) {
		for (uintptr_t step = 1; step < 40; step *= 3) {
			struct table table = { 0 };

			fill(&table, 1, last);
			table_filter(&table, is_multiple, &step);
			expect_multiples(&table, step, last);
			table_free(&table);
		}
	}
}

TEST_HARNESS_MAIN
