/* SPDX-License-Identifier: MIT */
/* Compaction in slices. It comes between the marking and the sweeping of a concurrent cycle. The heap is stopped. */
#ifndef FALLOW_HEAP_COLLECTORS_EVACUATE_H
#define FALLOW_HEAP_COLLECTORS_EVACUATE_H

#include "heap/heap.h"

/* Just before a cycle begins: makes candidates of the sparsest blocks that the sweep has found. */
void evacuate_choose(struct fallow_heap *heap);

/* Just after a young collection: empties candidates, at least one, until @deadline. Returns whether any are left. */
bool evacuate_slice(struct fallow_heap *heap, uint64_t deadline);

/* Gives up on any that are left. */
void evacuate_end(struct fallow_heap *heap);

#endif
