// SPDX-License-Identifier: MIT
/*
 * Random operations on cold memory and on the compressed store, against simple models and the check
 * functions. SELFTEST_SEED and SELFTEST_STEPS choose another run, or a longer one.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cold/budget.h"
#include "cold/compressor.h"
#include "cold/quarantine.h"
#include "cold/registration.h"
#include "cold/scanner.h"
#include "cold/spill.h"
#include "region/adoption.h"
#include "selftests/cold/support/chill.h"
#include "selftests/harness/model.h"
#include "selftests/harness/spawn.h"

FIXTURE(model){};
FIXTURE_STORES(model);

/* The seed of each page's pattern, or 0 if it holds zeros. */
static uint64_t contents[CHILL_SIZE / (4 * KIB)];
static char *block;

static void verify(size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++) {
		const char *const page = block + i * geometry_page();

		ASSERT_TRUE(contents[i] ? pattern_holds(page, geometry_page(), contents[i]) :
					  pattern_is_zero(page, geometry_page()));
	}
}

static void verify_all(void)
{
	verify(0, CHILL_SIZE / geometry_page());
}

static void write_pages(size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		pattern_fill(block + i * geometry_page(), geometry_page(),
			     contents[i] = 1 + model_choose(1000));
}

/* From here on, each trim ends with the check functions. */
static void start(void)
{
	scanner_checks_rounds = true;
	chill_start();
	block = fallow_aligned_alloc(CHILL_SIZE, CHILL_SIZE);
	ASSERT_NE(NULL, block);
	write_pages(0, CHILL_SIZE / geometry_page());
	chill(block);
}

TEST_F_TIMEOUT(model, pages_keep_their_bytes, 120)
{
	const size_t pages = CHILL_SIZE / geometry_page();

	start();
	for (size_t steps = model_begin(400); steps--;) {
		const size_t first = model_choose(pages), action = model_choose(100);
		const size_t count =
			1 + model_choose(size_min(pages - first, model_choose(8) ? 24 : pages / 3));

		if (action < 40) {
			verify(first, count);
		} else if (action < 75) {
			write_pages(first, count);
		} else if (action < 88) {
			ASSERT_EQ(0, madvise(block + first * geometry_page(),
					     count * geometry_page(), MADV_DONTNEED));
			memset(&contents[first], 0, count * sizeof(contents[0]));
		} else if (action < 99) {
			chill_trim();
		} else {
			ASSERT_EQ(0, spawn_fork(verify_all));
		}
	}
	chill_trim();
	verify_all();
}

/* The heap stays small, so there is no cold service and the store is the test's own. */
TEST_F(model, store_gives_back_what_was_added)
{
	static char bytes[CLUSTER_PAGES * 64 * KIB];
	struct cold_store_entry entries[64] = { 0 };
	size_t live = 0;

	spill_open();
	for (size_t steps = model_begin(3000); steps--;) {
		const size_t slot = model_choose(ARRAY_SIZE(entries));
		struct span read, added = { bytes, 8 * (1 + model_choose(cluster_size() / 8)) };

		if (!entries[slot].size) {
			pattern_fill(added.start, added.size, slot);
			ASSERT_TRUE(cold_store_add(added, slot % 2, &entries[slot]));
			live += added.size;
		} else if (model_choose(2)) {
			ASSERT_EQ(0, cold_store_read(entries[slot],
						     model_choose(2) ? COLD_STORE_RANDOM :
								       COLD_STORE_IN_ORDER,
						     &read));
			ASSERT_TRUE(pattern_holds(read.start, entries[slot].size, slot));
		} else {
			cold_store_remove(entries[slot]);
			live -= entries[slot].size;
			entries[slot].size = 0;
		}
		if (model_choose(2))
			cold_store_step();
		ASSERT_EQ(live, cold_store_check());
	}
}

TEST_WITH(check_finds_an_entry_that_overruns_its_segment, FOUND_IN("cold/store.c"))
{
	struct cold_store_entry entry;
	char byte = 0;

	ASSERT_TRUE(cold_store_add(SPAN_OF(&byte), false, &entry));
	entry.size = 2;
	cold_store_remove(entry);
	cold_store_check();
}

TEST_WITH(check_finds_a_page_that_is_away_from_an_unregistered_range, FOUND_IN("cold/range.c"))
{
	struct cold_range *range =
		calloc(1, sizeof(*range) + CLUSTERS_MAX * sizeof(struct cluster));

	ASSERT_NE(NULL, range);
	range->clusters[1].compressed = range->clusters[1].stored = 1;
	cold_range_check(range);
}

TEST_WITH(check_finds_a_budget_that_was_never_set_up, FOUND_IN("cold/budget.c"))
{
	cold_budget_check();
}

TEST_WITH(check_finds_a_write_that_was_never_started, FOUND_IN("cold/spill.c"))
{
	spill_check(true);
}

TEST_F_ABORT(model, trim_finds_a_miscount_of_withheld_ranges, "cold/registration.c")
{
	start();
	registration.withheld++;
	chill_trim();
}

TEST_F_ABORT(model, trim_finds_a_range_that_has_heard_of_changes_to_come, "cold/restore.c")
{
	start();
	cold_range_find(block)->changes_before = UINT64_MAX;
	chill_trim();
}

TEST_F_ABORT(model, check_finds_a_quarantine_that_was_not_counted, "cold/quarantine.c")
{
	start();
	for_each_cold_range(range)
		range->quarantine = block;
	quarantine_check();
}

TEST_F_ABORT(model, check_finds_an_unpacked_entry_with_another_checksum, "cold/compressor.c")
{
	start();
	verify(0, 1);
	cold_range_find(block)->clusters[0].checksum++;
	compressor_check();
}

TEST_F_ABORT(model, trim_finds_more_trims_done_than_begun, "cold/scanner.c")
{
	start();
	adoption_control.trims_done += 2;
	chill_trim();
	pause();
}

TEST_HARNESS_MAIN
