/* SPDX-License-Identifier: MIT */
/* In a barrier-free heap, the old pages that have been written stand in for the remembered set. */
#ifndef FALLOW_HEAP_ROOTS_DIRTY_H
#define FALLOW_HEAP_ROOTS_DIRTY_H

#include "heap/heap.h"

/*
 * Before a collection: lists those pages if @kind is young, or sets has_forgotten if they cannot be known or are too
 * many. Returns what tracking has cost since the last collection, in nanoseconds.
 */
uint64_t dirty_gather(struct fallow_heap *heap, enum fallow_collection kind);

/* After a collection: tracks every old block, from a clean start. */
void dirty_arm(struct fallow_heap *heap);

#endif
