/* SPDX-License-Identifier: MIT */
/* The pager follows a large block that is written in order, and lets any other go. */
#include <string.h>

#include "selftests/pager/support/pace.h"
#include "uffd/pager.h"

#define BLOCK_SIZE size_max(128 * MIB, 24 * geometry_unit())

FIXTURE(block)
{
	struct span units;
	struct fallow_stats before;
};
FIXTURE_PAGER_MODES(block);

static struct span fresh_block(void)
{
	struct span block = { .size = BLOCK_SIZE };

	block.start = fallow_aligned_alloc(geometry_unit(), block.size);
	ASSERT_TRUE(block.start);
	return block;
}

FIXTURE_SETUP(block)
{
	pace_start();
	heap_settle_pager();
	self->before = heap_stats();
	self->units = fresh_block();
}

static size_t resident(struct span span)
{
	return process_resident_in(span.start, span.size);
}

static bool was_handed_back(const struct fallow_stats *before)
{
	return heap_stats().pager_sparse_blocks > before->pager_sparse_blocks;
}

/* musl's memset() writes the last bytes first. */
static void write_in_order(char *start, size_t size)
{
	for (size_t at = 0; at < size; at += geometry_page())
		memset(start + at, 1, geometry_page());
}

/* Writes a unit at a time. One that was not supplied is a probe, which a window must follow. */
static bool write_behind_pager(struct span block, size_t *supplied)
{
	const struct fallow_stats before = heap_stats();
	const size_t unit = geometry_unit();

	*supplied = 0;
	for (char *at = block.start; at < span_end(block) - unit; at += unit) {
		struct span next = { at + unit, unit };
		size_t ready;

		heap_settle_pager();
		ready = resident((struct span){ at, unit });
		if (!pattern_is_zero(at, ready ? unit : 0))
			FAIL("the pager supplied something other than zeros");
		if (was_handed_back(&before))
			return false;
		write_in_order(at, unit);
		*supplied += ready;
		if (!ready)
			ASSERT_TRUE(EVENTUALLY(resident(next) || was_handed_back(&before)));
	}
	return true;
}

TEST_F(block, written_in_order_is_mostly_supplied_ahead)
{
	size_t supplied;

	for (int tries = 1; !write_behind_pager(self->units, &supplied); tries++) {
		/* The pager lets go of a writer that the machine has held up for seconds. */
		ASSERT_LT(tries, 5);
		self->units = fresh_block();
	}
	EXPECT_GE(supplied, self->units.size / 2);
}

TEST_F(block, touched_sparsely_is_handed_back_with_nothing_added)
{
	const size_t stride = geometry_unit() / 8;

	for (size_t at = 0; at < self->units.size; at += stride)
		self->units.start[at] = 1;
	EXPECT_TRUE(EVENTUALLY(was_handed_back(&self->before)));
	EXPECT_EQ(self->units.size / stride * geometry_page(), resident(self->units));
}

TEST_F(block, dense_head_earns_only_a_bounded_window)
{
	const size_t head = 4 * geometry_unit(), stride = geometry_unit() / 2;

	write_in_order(self->units.start, head);
	for (size_t at = head; at < self->units.size; at += stride)
		self->units.start[at] = 1;
	EXPECT_TRUE(EVENTUALLY(was_handed_back(&self->before)));
	EXPECT_LE(resident(self->units), head + head / 2);
}

/* The first window is one unit, and opens once most of the first unit is written. */
TEST_F(block, window_that_its_writer_never_leaves_is_wasted)
{
	const struct span window = { self->units.start + geometry_unit(), geometry_unit() };

	write_in_order(self->units.start, geometry_unit());
	ASSERT_TRUE(EVENTUALLY(was_handed_back(&self->before)));
	EXPECT_EQ(window.size, resident(window));
	EXPECT_GE(heap_stats().pager_wasted_bytes - self->before.pager_wasted_bytes, window.size);
}

TEST_F(block, only_read_gets_no_pages)
{
	size_t supplied;

	ASSERT_TRUE(pattern_is_zero(self->units.start, geometry_unit()));
	ASSERT_TRUE(EVENTUALLY(was_handed_back(&self->before)));
	supplied =
		resident(span_between(self->units.start + geometry_unit(), span_end(self->units)));
	EXPECT_EQ(0, supplied);
}

TEST_HARNESS_MAIN
