// SPDX-License-Identifier: MIT
/* Lets the client read and change the marks. */
#include "libgc/space/visit.h"

#include "libgc/space/mark.h"
#include "libgc/space/sizing.h"

static void visit_slab(const struct cell_slab *slab, enum cells_selection selection,
		       cells_visitor *visit, void *data)
{
	const uint64_t *whites = cell_whites(slab->span.start),
		       *allocated = cell_allocated(slab->span.start);

	for (size_t i = 0; i < slab->words; i++) {
		char *const base = slab->span.start + i * CELL_WORD_SPAN;
		uint64_t bits =
			selection == CELLS_MARKED_ONES ? allocated[i] & ~whites[i] : whites[i];

		for (; bits; bits &= bits - 1)
			visit((struct span){ base + (size_t)__builtin_ctzl(bits) * CELL_GRANULE,
					     slab->cell_size },
			      data);
	}
}

void visit_kinds(struct cell_kinds kinds, enum cells_selection selection, cells_visitor *visit,
		 void *data)
{
	gc_for_each_block(block, &cells.blocks) {
		const struct block_meta *meta = meta_of(block);

		if (selection == CELLS_UNMARKED_ONES && !meta->has_changed)
			continue;
		for (uint64_t rest = meta->slabs; rest; rest &= rest - 1) {
			const struct cell_slab slab = cell_slab_around(meta_first(meta, rest));

			if (kinds.bits >> slab.page.kind & 1)
				visit_slab(&slab, selection, visit, data);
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
	} else if (!cells.kinds[cell.page.kind].is_rooted) {
		__atomic_fetch_or(cell_whites(cell.span.start), cell_bit(cell.span.start),
				  __ATOMIC_RELAXED);
		meta_around(cell.span.start)->has_changed = true;
	}
	/* Marks no longer tell the old cells from the young. */
	if (cells.cycle.phase == GC_PHASE_IDLE)
		sizing_demand_full();
}
