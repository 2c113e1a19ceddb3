/* SPDX-License-Identifier: MIT */
/* The check functions of the collector core and the conservative space, which the model tests call, find a planted mistake. */
#include "gc/block.h"
#include "gc/finalization.h"
#include "gc/pacer.h"
#include "gc/world.h"
#include "gc/written.h"
#include "libgc/space/batch.h"
#include "libgc/space/cells.h"
#include "libgc/space/meta.h"
#include "libgc/space/retrace.h"
#include "libgc/space/weak_table.h"
#include "selftests/harness/harness.h"
#include "selftests/harness/model.h"

TEST_WITH(check_finds_a_due_finalizer_without_an_object, FOUND_IN("gc/finalization.c"))
{
	struct gc_finalizer finalizer = { 0 };

	gc_finalization_check(&(struct gc_finalization){ SPAN_OF(&finalizer), 1 });
}

TEST_WITH(check_finds_a_pause_that_is_longer_than_the_longest, FOUND_IN("gc/pacer.c"))
{
	static struct gc_pacer pacer;

	gc_pacer_init(&pacer, SIZE_MAX, MIB, MIB);
	pacer.last_pause[FALLOW_COLLECT_OLD] = pacer.total_pause[FALLOW_COLLECT_OLD] = 1;
	gc_pacer_check(&pacer);
}

TEST_WITH(check_finds_committed_bytes_in_no_block, FOUND_IN("gc/block.c"))
{
	struct gc_blocks blocks = { .committed = GC_BLOCK_SIZE, .peak = GC_BLOCK_SIZE };

	list_init(&blocks.all);
	gc_blocks_check(&blocks, 0);
}

TEST_WITH(check_finds_a_tracked_block_without_a_tracker, FOUND_IN("gc/written.c"))
{
	struct gc_block block = { .is_tracked = true };
	struct gc_blocks blocks = { 0 };

	list_init(&blocks.all);
	list_push_back(&blocks.all, &block.link);
	gc_written_check(&(struct gc_written){ .blocks = &blocks });
}

TEST_WITH(check_finds_a_vanished_mutator_where_mutators_poll, FOUND_IN("gc/world.c"))
{
	struct gc_mutator mutator = { .state = GC_VANISHED };
	struct gc_world world = { .lock = LOCK_INITIALIZER(RANK_WORLD) };

	list_init(&world.mutators);
	lock_acquire(&world.lock);
	gc_world_add(&world, &mutator);
	gc_world_check(&world);
}

TEST_WITH(check_finds_more_old_entries_than_entries, FOUND_IN("space/weak_table.c"))
{
	weak_table_check(&(struct weak_table){ .old_count = 1 });
}

static struct cells_policy default_policy(void)
{
	return (struct cells_policy){ .divisor = 3 };
}

static void ignore_event(enum cells_event event HARNESS_UNUSED)
{
}

/* Returns the start of a cell, in a space that is locked. */
static char *first_cell(void)
{
	static const struct cells_client client = { .policy = default_policy,
						    .notify = ignore_event };
	static const struct cell_kind kind = { .scan = CELL_SCAN_WORDS, .is_cleared = true };
	char *cell;

	fallow_cells_lock();
	fallow_cells_start(&client);
	fallow_cells_attach(NULL);
	cell = fallow_cells_allocate(WORD, (unsigned int)fallow_cells_add_kind(&kind), CALLER);
	ASSERT_NE(NULL, cell);
	return cell;
}

TEST_WITH(check_finds_live_bytes_in_no_cell, FOUND_IN("space/meta.c"))
{
	struct gc_block *block = gc_block_of(first_cell());

	block->live++;
	meta_check(block);
}

TEST_WITH(check_finds_a_partial_slab_in_no_queue, FOUND_IN("space/batch.c"))
{
	meta_around(first_cell())->partial ^= UINT64_C(1) << (GC_BLOCK_PAGES - 1);
	batch_check();
}

TEST_WITH(check_finds_used_bytes_in_no_block, FOUND_IN("space/collect.c"))
{
	first_cell();
	cells.stats.used++;
	fallow_cells_check();
}

/* Returns the block of a marked cell that refers to a white one. */
static struct block_meta *refer_to_white(void)
{
	char *marked = first_cell();

	*(void **)marked = fallow_cells_allocate(WORD, cell_page(marked)->kind, CALLER);
	fallow_cells_set_mark(marked, true);
	ASSERT_EQ(CELL_WHITE, cell_state(*(void **)marked));
	return meta_around(marked);
}

TEST(retrace_passes_over_a_cell_that_may_be_newer_than_the_word)
{
	EXPECT_NE(0, refer_to_white()->refilled);
	cell_retrace_check_marks();
}

TEST_WITH(retrace_finds_a_missed_cell, .signal = SIGABRT, .message = "fallow: *has not reached*")
{
	refer_to_white()->refilled = 0;
	cell_retrace_check_marks();
}

TEST_HARNESS_MAIN
