/* SPDX-License-Identifier: MIT */
/* Collects the heap of cells. Both are locked, and return false if the client forbids it. */
#ifndef FALLOW_HEAP_CELLS_CYCLE_H
#define FALLOW_HEAP_CELLS_CYCLE_H

#include <stdbool.h>

/* Of whichever kind is next. */
bool cycle_run_unasked(void);

/* A full one that leaves no tract closed. */
bool cycle_run_for_room(void);

#endif
