/* SPDX-License-Identifier: MIT */
/* Finds and scans a thread's stacks. It may be stopped on one that the collector was never told of. */
#ifndef FALLOW_HEAP_CELLS_STACKS_H
#define FALLOW_HEAP_CELLS_STACKS_H

#include "heap/cells/mutator.h"

void stacks_init(void);

/* These two are for the thread itself. The second may be called in a signal's handler. */
struct own_stack stacks_find_own(void);
void stacks_note_top(struct mutator *self, char *top);

/* While threads are stopped. Returns how many bytes there were. */
size_t stacks_mark(void);

#endif
