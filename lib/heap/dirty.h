/* SPDX-License-Identifier: MIT */
/* Barrier-free heaps: the old pages that have been written stand in for the remembered set. */
#ifndef FALLOW_HEAP_DIRTY_H
#define FALLOW_HEAP_DIRTY_H

#include "base/kernel/clock.h"
#include "heap/trace.h"

/* Of the first write to a tracked page. */
#define DIRTY_FAULT_COST (2 * MICROSECOND)

static inline bool dirty_is_tracked(const struct tract *tract)
{
	return tract->is_tracked;
}

/* The run of neighbours that @belongs accepts, if one begins with @tract; or an empty span. */
struct span dirty_run_from(const struct tract *tract, bool (*belongs)(const struct tract *tract));

/* Both return whether the heap has a tracker. The first drops one that is no longer sound. */
bool dirty_check_tracker(struct fallow_heap *heap);
bool dirty_open_tracker(struct fallow_heap *heap);

/* Before a collection: finds those pages, or sets has_forgotten if they cannot be known or are too many. */
void dirty_gather(struct fallow_heap *heap, enum fallow_collection kind);

/* Scans the old objects on them. */
void dirty_rescan(struct tracer *tracer);

/* After a collection: tracks every old tract, from a clean start. */
void dirty_arm(struct fallow_heap *heap);

/* Stops tracking a tract that is being released during a collection. */
void dirty_forget(struct tract *tract);

void dirty_destroy(struct fallow_heap *heap);

#endif
