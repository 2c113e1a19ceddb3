// SPDX-License-Identifier: MIT
/* Lets the client read and change the marks. */
#include "heap/cells/visit.h"

#include "heap/cells/mark.h"
#include "heap/cells/pace.h"

static void visit_block(const struct cell_block *block, enum cells_selection selection,
			cells_visitor *visit, void *data)
{
	const uint64_t *whites = cell_whites(block->span.start),
		       *uses = cell_uses(block->span.start);

	for (size_t i = 0; i < block->words; i++) {
		char *const base = block->span.start + i * CELL_WORD_SPAN;
		uint64_t bits = selection == CELLS_MARKED_ONES ? uses[i] & ~whites[i] : whites[i];

		for (; bits; bits &= bits - 1)
			visit((struct span){ base + (size_t)__builtin_ctzl(bits) * CELL_GRANULE,
					     block->cell_size },
			      data);
	}
}

void visit_kinds(struct cell_kinds kinds, enum cells_selection selection, cells_visitor *visit,
		 void *data)
{
	heap_for_each_tract(tract, cells.heap) {
		const struct plot *plot = plot_of(tract);

		if (selection == CELLS_UNMARKED_ONES && !plot->has_changed)
			continue;
		for (uint64_t rest = plot->blocks; rest; rest &= rest - 1) {
			const struct cell_block block = cell_block_around(plot_first(plot, rest));

			if (kinds.bits >> block.leaf.kind & 1)
				visit_block(&block, selection, visit, data);
		}
	}
}

void fallow_cells_visit(enum cells_selection selection, cells_visitor *visit, void *data)
{
	visit_kinds((struct cell_kinds){ UINT32_MAX }, selection, visit, data);
}

void fallow_cells_set_mark(const void *address, bool is_marked)
{
	struct cell cell;

	if (cell_examine(address, &cell) != (is_marked ? CELL_WHITE : CELL_MARKED))
		return;
	if (is_marked) {
		mark_keep(address);
	} else if (!cells.kinds[cell.leaf.kind].is_rooted) {
		__atomic_fetch_or(cell_whites(cell.span.start), cell_bit(cell.span.start),
				  __ATOMIC_RELAXED);
		plot_around(cell.span.start)->has_changed = true;
	}
	/* Marks no longer tell the old cells from the young. */
	if (cells.phase != CELLS_COLLECTING)
		pace_demand_full();
}
