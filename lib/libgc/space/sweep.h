/* SPDX-License-Identifier: MIT */
/* What a collection does to the blocks of cells, before and after it marks; and walks of the cells by their marks. */
#ifndef FALLOW_LIBGC_SPACE_SWEEP_H
#define FALLOW_LIBGC_SPACE_SWEEP_H

#include "libgc/space/meta.h"

_Static_assert(CELL_KINDS_MAX <= 32, "every kind has a bit");

/* Locked. @kinds has a bit for each kind to visit. A cell that @visit marks may still be visited as unmarked. */
void cell_sweep_visit(uint32_t kinds, enum cells_selection selection, cells_visitor *visit,
		      void *data);

/* For a full collection: makes every allocated cell white, but for the rooted ones. */
void cell_sweep_whiten(void);

/* For premarking that is given up: marks every cell, and frees the slabs of the large ones that the program has freed. */
void cell_sweep_blacken(void);

/* Frees a block's white cells, in the bitmaps alone, and adds the others to @counts. */
void cell_sweep_block(struct gc_block *block, struct cell_counts *counts);

/*
 * Each first write to a tracked page is a fault, so nothing is allocated in a tracked block. This
 * accepts a swept block that has pointers, and so little room that closing it loses next to nothing.
 */
bool cell_sweep_is_worth_tracking(const struct gc_block *block);

/* Releases the empty blocks and offers the room in the others. @has_shrunk gives pages back too. */
void cell_sweep_reopen(bool has_shrunk);

#endif
