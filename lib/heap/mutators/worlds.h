/* SPDX-License-Identifier: MIT */
/* The list of all worlds. A fork stops them all, so that the child's heaps are whole. */
#ifndef FALLOW_HEAP_MUTATORS_WORLDS_H
#define FALLOW_HEAP_MUTATORS_WORLDS_H

#include "heap/heap.h"

/* Makes a new heap the shared one of a world, or a local one in a world, as its options say. */
int worlds_join(struct fallow_heap *heap, struct fallow_error *error);
void worlds_leave(struct fallow_heap *heap);

#endif
