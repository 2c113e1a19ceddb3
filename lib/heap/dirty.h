/* SPDX-License-Identifier: MIT */
/* Barrier-free heaps: the old pages that have been written stand in for the remembered set. */
#ifndef FALLOW_HEAP_DIRTY_H
#define FALLOW_HEAP_DIRTY_H

#include "heap/trace.h"

/* Before a collection: finds those pages, or sets has_forgotten if they cannot be known. */
void dirty_gather(struct fallow_heap *heap, enum fallow_collection kind);

/* Scans the old objects on them. */
void dirty_rescan(struct tracer *tracer);

/* After a collection: tracks every old tract, from a clean start. */
void dirty_arm(struct fallow_heap *heap);

/* Stops tracking a tract that is being released during a collection. */
void dirty_forget(struct tract *tract);

void dirty_destroy(struct fallow_heap *heap);

#endif
