/* SPDX-License-Identifier: MIT */
/* What the files of the heap of cells share. The lock guards all of their state. */
#ifndef FALLOW_HEAP_CELLS_STATE_H
#define FALLOW_HEAP_CELLS_STATE_H

#include "heap/cells/cell.h"
#include "heap/heap.h"

enum cells_phase {
	CELLS_IDLE,
	CELLS_ANNOUNCING, /* the client may allocate, but not collect */
	CELLS_COLLECTING,
};

struct cells {
	struct fallow_heap *heap;
	const struct cells_client *client;
	struct cells_policy policy; /* as of the last collection */
	struct cells_figures figures;
	_Atomic uint64_t recycled; /* bytes ever freed onto threads' lists, to be allocated again */
	enum cells_phase phase;
	struct cell_kind kinds[CELL_KINDS_MAX];
	size_t kind_count;
};

extern struct cells cells;

/*
 * Claimed cells are cleared and linked outside the lock, and until then nothing leads to them. So
 * the thread counts as a builder, from under the lock, and a collection waits for it.
 */
void cells_begin_building(void);
void cells_end_building(void);
void cells_await_builders(void);

#endif
