/* SPDX-License-Identifier: MIT */
/* The profiler's samples of cells. */
#ifndef FALLOW_LIBGC_SPACE_SAMPLES_H
#define FALLOW_LIBGC_SPACE_SAMPLES_H

#include "libgc/space/cells.h"

/* Locked. How many cells of @size the next list may have. */
size_t samples_most_cells(size_t size);

/* Locked. Whether the first cell of a list of @size bytes is to be sampled. */
bool samples_count(size_t size);

/* False if no cell has one. */
extern _Atomic bool samples_exist;

void samples_add(struct span cell, struct caller caller);
void samples_remove(const char *cell);

/* During a collection, once all that lives is marked. */
void samples_drop_dead(void);

#endif
