/* SPDX-License-Identifier: MIT */
/* What a collection does to the blocks of cells, before and after it marks. */
#ifndef FALLOW_LIBGC_SPACE_SWEEP_H
#define FALLOW_LIBGC_SPACE_SWEEP_H

#include "libgc/space/meta.h"

/* For a full collection: makes every allocated cell white, but for the rooted ones. */
void cell_sweep_whiten(void);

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
