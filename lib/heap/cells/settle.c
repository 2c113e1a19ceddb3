/* SPDX-License-Identifier: MIT */
/* Turns marks into free cells, free leaves and free tracts. */
#include "heap/cells/settle.h"

#include <string.h>

#include "base/settings.h"
#include "heap/cells/supply.h"
#include "heap/cells/written.h"

#define POISON 0xdb

/* A block with a smaller share of free cells is not worth sweeping. */
#define HOLED_SHARE 8

void settle_whiten(void)
{
	heap_for_each_tract(tract, cells.heap) {
		struct plot *plot = plot_of(tract);

		memcpy(cell_whites(tract->span.start), cell_uses(tract->span.start),
		       (tract->is_huge ? 1 : CELL_BITMAP_WORDS) * sizeof(uint64_t));
		for (uint64_t rest = plot->rooted; rest; rest &= rest - 1) {
			const struct cell_block block = cell_block_around(plot_first(plot, rest));

			memset(cell_whites(block.span.start), 0, block.words * sizeof(uint64_t));
		}
		plot->has_changed = true;
	}
}

static COLD void settle_poison(const struct cell_block *block)
{
	const uint64_t *whites = cell_whites(block->span.start);

	for (size_t i = 0; i < block->words; i++) {
		for (uint64_t bits = whites[i]; bits; bits &= bits - 1)
			memset(block->span.start + i * CELL_WORD_SPAN +
				       (size_t)__builtin_ctzl(bits) * CELL_GRANULE,
			       POISON, size_min(block->cell_size, TRACT_SIZE));
	}
}

/* Returns its live bytes. */
static size_t settle_block(struct plot *plot, char *start)
{
	const struct cell_block block = cell_block_around(start);
	uint64_t *whites = cell_whites(start), *uses = cell_uses(start);
	size_t live = 0;

	if (unlikely(settings.stress))
		settle_poison(&block);
	for (size_t i = 0; i < block.words; i++) {
		uses[i] &= ~whites[i];
		whites[i] = 0;
		live += uses[i] ? bits_count(uses[i]) : 0;
	}
	if (!live) {
		plot_free_block(plot, block.span);
		return 0;
	}
	if (block.leaf.scan != CELL_SCAN_NOTHING) {
		plot->aged |= plot_bit(start);
		plot->scanned += live * block.cell_size;
	}
	if ((block.cell_count - live) * HOLED_SHARE >= block.cell_count) {
		plot->holed |= plot_bit(start);
		plot->holes += (block.cell_count - live) * block.cell_size;
	}
	return live * block.cell_size;
}

static void settle_tract(struct tract *tract)
{
	struct plot *plot = plot_of(tract);
	size_t live = 0;

	plot->holed = plot->scanned = plot->holes = 0;
	for (uint64_t rest = plot->blocks; rest; rest &= rest - 1)
		live += settle_block(plot, plot_first(plot, rest));
	plot->has_changed = false;
	tract->live = live;
}

struct cells_census settle_count(void)
{
	struct cells_census census = { 0 };

	heap_for_each_tract(tract, cells.heap) {
		const struct plot *plot = plot_of(tract);

		if (plot->has_changed)
			settle_tract(tract);
		census.live += tract->live;
		census.scanned += plot->scanned;
		census.trackable += written_is_worth_tracking(tract) ? plot->scanned : 0;
	}
	return census;
}

void settle_reopen(bool has_shrunk)
{
	supply_forget();
	heap_for_each_tract(tract, cells.heap) {
		struct plot *plot = plot_of(tract);

		if (!plot->blocks && (tract->is_huge || !cells.policy.keeps_empty_tracts)) {
			plot_release(tract);
			continue;
		}
		plot->is_closed = tract->is_tracked && !settings.stress;
		plot_rebin(plot);
		supply_queue_plot(plot);
		if (has_shrunk)
			plot_return_pages(plot);
	}
}
