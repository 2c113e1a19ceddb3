/* SPDX-License-Identifier: MIT */
/*
 * Gives a new region the pages of dirty extents that are too short for it, which would otherwise go back to
 * the kernel while it zeroed others. The caller holds the pool's lock.
 */
#ifndef FALLOW_REGION_RECYCLE_H
#define FALLOW_REGION_RECYCLE_H

#include "region/pool.h"

bool recycle_can_move(void);

/* Moves the pages of @from to @to, which is clean. Returns how many bytes it got through. */
size_t recycle_contents(struct span from, char *to);

/* Frees pages that have been moved away, and are no region's any more. */
void recycle_free_emptied(struct span emptied);

/* Whether @zone has a whole dirty unit, and it could be moved. */
bool recycle_is_possible(const struct zone *zone);

/* Moves dirty units under the clean pages of @claim, and leaves as clean what it has not reached. */
void recycle_into(struct claim *claim, const struct zone *zone);

#endif
