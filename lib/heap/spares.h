/* SPDX-License-Identifier: MIT */
/*
 * The regions that a young collection has emptied, kept for the same heap's next nursery. In the pool
 * another heap would take them, and fetch every line from this core's cache.
 */
#ifndef FALLOW_HEAP_SPARES_H
#define FALLOW_HEAP_SPARES_H

#include "heap/heap.h"

/* Frees @region if the heap has enough, or the process may run short. */
void spares_add(struct fallow_heap *heap, struct region *region);

/* One that suits @request, or NULL. Then all have been freed, so that they never add to the peak. */
struct region *spares_take(struct fallow_heap *heap, const struct region_request *request);

void spares_drop(struct fallow_heap *heap);

#endif
