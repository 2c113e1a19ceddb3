/* SPDX-License-Identifier: MIT */
/* Marks cells. The tracer is the heap's own, which is the collecting thread's. */
#ifndef FALLOW_HEAP_CELLS_MARK_H
#define FALLOW_HEAP_CELLS_MARK_H

#include "heap/cells/plot.h"

/* Marking begins, with up to @threads markers; and ends. Neither while threads are stopped. */
void mark_open(size_t threads);
void mark_close(void);

/* Scans until all that has been marked is scanned. */
void mark_finish(void);

/* The same once threads have resumed. */
void mark_finish_late(void);

/* Marks the cell around @address, if there is one, to be scanned. */
void mark_root(const void *address);

/* Marks what a cell refers to, and not the cell: unless it refers to itself and that @counts. */
void mark_from(const struct cell *cell, bool self_counts);

/* Scans the marked cells: of some of a plot's blocks, or on some pages. */
void mark_rescan_blocks(const struct plot *plot, uint64_t blocks);
void mark_rescan_pages(struct span pages);

#endif
