/* SPDX-License-Identifier: MIT */
/* Reads the marks, and turns them into free cells, free pages and free blocks. */
#include "libgc/space/sweep.h"

#include <string.h>

#include "base/settings.h"
#include "libgc/space/batch.h"

#define POISON 0xdb

/* A slab with a smaller share of free cells is not worth sweeping. */
#define PARTIAL_SHARE 8

#define TRACKED_ROOM_SHARE 8

void cell_sweep_whiten(void)
{
	gc_for_each_block(block, &cells.blocks) {
		struct block_meta *meta = meta_of(block);

		memcpy(cell_whites(block->span.start), cell_allocated(block->span.start),
		       (block->is_huge ? 1 : CELL_BITMAP_WORDS) * sizeof(uint64_t));
		for (uint64_t rest = meta->rooted; rest; rest &= rest - 1) {
			const struct cell_slab slab = cell_slab_around(meta_first(meta, rest));

			memset(cell_whites(slab.span.start), 0, slab.words * sizeof(uint64_t));
		}
		meta->refilled = 0;
		meta->has_changed = true;
	}
}

void cell_sweep_blacken(void)
{
	gc_for_each_block(block, &cells.blocks) {
		struct block_meta *meta = meta_of(block);

		memset(cell_whites(block->span.start), 0,
		       (block->is_huge ? 1 : CELL_BITMAP_WORDS) * sizeof(uint64_t));
		for (uint64_t rest = meta->slabs; rest; rest &= rest - 1) {
			const struct cell_slab slab = cell_slab_around(meta_first(meta, rest));

			if (!slab.page.reciprocal && !*cell_allocated(slab.span.start))
				meta_free_slab(meta, slab.span);
		}
		if (block->is_huge && !meta->slabs)
			meta_release(block);
		else
			meta_rebin(meta);
	}
}

static void cell_sweep_visit_slab(const struct cell_slab *slab, enum cells_selection selection,
				  cells_visitor *visit, void *data)
{
	const uint64_t *whites = cell_whites(slab->span.start),
		       *allocated = cell_allocated(slab->span.start);

	for (size_t i = 0; i < slab->words; i++) {
		char *const base = slab->span.start + i * CELL_WORD_SPAN;
		const uint64_t white = cells_hide_marks() ? 0 : whites[i];
		uint64_t bits = selection == CELLS_MARKED_ONES ? allocated[i] & ~white : white;

		for (; bits; bits &= bits - 1)
			visit((struct span){ base + (size_t)__builtin_ctzl(bits) * CELL_GRANULE,
					     slab->cell_size },
			      data);
	}
}

void cell_sweep_visit(uint32_t kinds, enum cells_selection selection, cells_visitor *visit,
		      void *data)
{
	gc_for_each_block(block, &cells.blocks) {
		const struct block_meta *meta = meta_of(block);

		if (selection == CELLS_UNMARKED_ONES && !meta->has_changed)
			continue;
		for (uint64_t rest = meta->slabs; rest; rest &= rest - 1) {
			const struct cell_slab slab = cell_slab_around(meta_first(meta, rest));

			if (kinds >> slab.page.kind & 1)
				cell_sweep_visit_slab(&slab, selection, visit, data);
		}
	}
}

void fallow_cells_visit(enum cells_selection selection, cells_visitor *visit, void *data)
{
	cell_sweep_visit(UINT32_MAX, selection, visit, data);
}

static COLD void cell_sweep_poison(struct span cell, UNUSED void *unused)
{
	memset(cell.start, POISON, size_min(cell.size, GC_BLOCK_SIZE));
}

/* Returns its live bytes. */
static size_t cell_sweep_slab(struct block_meta *meta, char *start)
{
	const struct cell_slab slab = cell_slab_around(start);
	uint64_t *whites = cell_whites(start), *allocated = cell_allocated(start);
	size_t live = 0;

	if (unlikely(settings.stress))
		cell_sweep_visit_slab(&slab, CELLS_UNMARKED_ONES, cell_sweep_poison, NULL);
	for (size_t i = 0; i < slab.words; i++) {
		allocated[i] &= ~whites[i];
		whites[i] = 0;
		live += allocated[i] ? bits_count(allocated[i]) : 0;
	}
	if (!live) {
		meta_free_slab(meta, slab.span);
		return 0;
	}
	if (slab.page.scan != CELL_SCAN_NOTHING) {
		meta->has_old |= meta_bit(start);
		meta->scanned += live * slab.cell_size;
	}
	if ((slab.cell_count - live) * PARTIAL_SHARE >= slab.cell_count) {
		meta->partial |= meta_bit(start);
		meta->holes += (slab.cell_count - live) * slab.cell_size;
	}
	return live * slab.cell_size;
}

bool cell_sweep_is_worth_tracking(const struct gc_block *block)
{
	const struct block_meta *meta = meta_of(block);
	const size_t room = meta->holes + bits_count(meta->free) * GC_PAGE_SIZE;

	return meta->scanned && (room <= GC_BLOCK_SIZE / TRACKED_ROOM_SHARE || settings.stress);
}

void cell_sweep_block(struct gc_block *block, struct cell_counts *counts)
{
	struct block_meta *meta = meta_of(block);

	gc_assert_phase(&cells.cycle, GC_PHASE_SWEEPING);
	if (meta->has_changed) {
		meta->partial = meta->scanned = meta->holes = block->live = 0;
		for (uint64_t rest = meta->slabs; rest; rest &= rest - 1)
			block->live += cell_sweep_slab(meta, meta_first(meta, rest));
		meta->has_changed = false;
	}
	counts->live += block->live;
	counts->scanned += meta->scanned;
	counts->trackable += cell_sweep_is_worth_tracking(block) ? meta->scanned : 0;
}

void cell_sweep_reopen(bool has_shrunk)
{
	batch_forget();
	gc_for_each_block(block, &cells.blocks) {
		struct block_meta *meta = meta_of(block);

		if (!meta->slabs && (block->is_huge || !cells.policy.keeps_empty_blocks)) {
			meta_release(block);
			continue;
		}
		meta->is_closed = block->is_tracked && !settings.stress;
		meta_rebin(meta);
		batch_queue_meta(meta);
		if (has_shrunk)
			meta_return_pages(meta);
	}
}
