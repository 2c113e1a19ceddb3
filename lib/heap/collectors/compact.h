/* SPDX-License-Identifier: MIT */
/* Evacuates sparse blocks, after an old collection has marked and swept them. */
#ifndef FALLOW_HEAP_COLLECTORS_COMPACT_H
#define FALLOW_HEAP_COLLECTORS_COMPACT_H

#include "heap/heap.h"

/* Moves what is worth moving and there is room for. Returns whether another round is wanted. */
bool compact_round(struct fallow_heap *heap);

#endif
