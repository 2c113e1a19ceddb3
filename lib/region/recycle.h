/* SPDX-License-Identifier: MIT */
/*
 * Gives a new region the pages of dirty extents that are too short for it, which would otherwise go back to
 * the kernel while it zeroed others. The caller holds the pool's lock.
 */
#ifndef FALLOW_REGION_RECYCLE_H
#define FALLOW_REGION_RECYCLE_H

#include "region/pool.h"

/* Whether @zone has a whole dirty unit, and it could be moved. */
bool recycle_is_possible(const struct zone *zone);

/* Moves dirty units under the clean pages of @claim, and leaves as clean what it has not reached. */
void recycle_into(struct claim *claim, const struct zone *zone);

#endif
