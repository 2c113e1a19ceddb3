/* SPDX-License-Identifier: MIT */
/* Marks cells. The tracer is the heap's own, which is the collecting thread's. */
#ifndef FALLOW_HEAP_CELLS_MARK_H
#define FALLOW_HEAP_CELLS_MARK_H

#include "heap/cells/plot.h"

/* Marking begins, with up to @threads markers. With an objection to heed, there is only one. */
void mark_open(size_t threads, cells_objection *objects);

/* Scans until all that has been marked is scanned. Returns false if marking has been abandoned. */
bool mark_finish(void);

/* Once threads have resumed: the other markers leave, and what is marked from now on is tallied. */
void mark_close(void);

struct mark_tally {
	size_t bytes;
	size_t scanned; /* of those, what may be pointers */
};

/* Like mark_finish(), after mark_close(). Returns what has been marked since the last of either. */
struct mark_tally mark_finish_late(void);

/* Marks a cell without scanning it. */
void mark_keep(const void *address);

/* Marks the cell around @address, if there is one, to be scanned. */
void mark_root(const void *address);

/* Marks what a cell refers to, and not the cell: unless it refers to itself and that @counts. */
void mark_from(const struct cell *cell, bool self_counts);

/* Scans the marked cells: of some of a plot's blocks, or on some pages. */
void mark_rescan_blocks(const struct plot *plot, uint64_t blocks);
void mark_rescan_pages(struct span pages);

#endif
