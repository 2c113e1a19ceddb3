/* SPDX-License-Identifier: MIT */
/* Marks cells, with the collecting thread's tracer. */
#ifndef FALLOW_LIBGC_SPACE_MARK_H
#define FALLOW_LIBGC_SPACE_MARK_H

#include "libgc/space/meta.h"

/* NULL if there is no memory. */
struct gc_tracer *mark_create_tracer(void);

/* What may cut marking short. With either of them, there is only one marker. */
struct mark_limits {
	cells_stop_function *should_stop; /* then the work that is left is dropped; or NULL */
	uint64_t
		deadline; /* then it stays on the stack or overflows, but for rescans of written pages; or NEVER */
};

/* Marking begins, with up to @threads markers. */
void mark_open(size_t threads, struct mark_limits limits);

/* Runs the marking phase, as far as the limits allow. Returns whether it is complete. */
bool mark_run(struct gc_cycle *cycle);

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

/* Has slabs scanned as overflow, which is not dropped at a deadline. */
void mark_rescan_later(struct gc_block *block, uint64_t slabs);

/*
 * For any thread, while the program runs: rescans @pages, and scans about @budget of @tracer's entries.
 * Cells that need a callback overflow.
 */
void mark_beside_program(struct gc_tracer *tracer, struct span pages, size_t budget);

/* Empties a stack, as though none of its entries had found room. */
void mark_overflow_stack(struct gc_tracer *tracer);

#endif
