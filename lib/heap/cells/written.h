/* SPDX-License-Identifier: MIT */
/* Finds the old cells that may refer to young ones. */
#ifndef FALLOW_HEAP_CELLS_WRITTEN_H
#define FALLOW_HEAP_CELLS_WRITTEN_H

#include "heap/cells/plot.h"

/* Whether a counted tract has pointers, and so little room that closing it loses next to nothing. */
bool written_is_worth_tracking(const struct tract *tract);

/* Scans them, and returns how many tracked pages had been written. The tracker must be sound. */
size_t written_rescan(void);

/*
 * After a count: tracks the tracts that are worth it from a clean start, or none unless @wanted.
 * Threads may be running, since they can store only old cells until the lock is released. Returns
 * whether it is tracking.
 */
bool written_track(bool wanted);

#endif
