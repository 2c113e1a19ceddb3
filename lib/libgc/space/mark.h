/* SPDX-License-Identifier: MIT */
/* Marks cells, with the collecting thread's tracer. */
#ifndef FALLOW_LIBGC_SPACE_MARK_H
#define FALLOW_LIBGC_SPACE_MARK_H

#include "libgc/space/meta.h"

/* Entries that are scanned between two calls of a stop function. */
#define MARK_SLICE 2048

/* NULL if there is no memory. */
struct gc_tracer *mark_create_tracer(void);

/* Marking begins, with up to @threads markers. With a stop function there is only one. */
void mark_open(size_t threads, cells_stop_function *should_stop);

/* Asks the stop function, unless it has said yes already. */
bool mark_is_abandoned(void);

/* Once threads have resumed: the other markers leave, and what is marked from now on is counted. */
void mark_close(void);

/* After that: scans all that has been marked. Returns what has been marked since the last such call. */
struct cell_bytes mark_finish_late(void);

/* Marks a cell without scanning it. */
void mark_keep(const void *address);

/* Marks the cell around @address, if there is one, to be scanned. */
void mark_root(const void *address);

/* Marks what a cell refers to. A pointer to itself marks it only if @self_counts. */
void mark_from(const struct cell *cell, bool self_counts);

/* Scans the marked cells: of some of a block's slabs, or on some pages. */
void mark_rescan_slabs(const struct block_meta *meta, uint64_t slabs);
void mark_rescan_pages(struct span pages);

#endif
