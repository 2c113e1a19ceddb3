/* SPDX-License-Identifier: MIT */
/* Sweeps the blocks that a concurrent cycle has marked, a few at a time. The caller owns the heap. */
#ifndef FALLOW_HEAP_COLLECTORS_LAZY_H
#define FALLOW_HEAP_COLLECTORS_LAZY_H

#include "heap/heap.h"

/* In the pause that ends the marking. From then on nothing is allocated in a block until it has been swept. */
void lazy_begin(struct fallow_heap *heap);

/* Sweeps up to so many @blocks. Returns whether any are left. */
bool lazy_sweep(struct fallow_heap *heap, size_t blocks);

#endif
