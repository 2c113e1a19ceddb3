/* SPDX-License-Identifier: MIT */
/*
 * Moves the pages of dirty extents that are too short for a new region under that region. They
 * would otherwise go back to the kernel while it zeroed others.
 */
#ifndef FALLOW_REGION_RECYCLE_H
#define FALLOW_REGION_RECYCLE_H

#include "region/take.h"

bool recycle_can_move(void);

/* Moves the pages of @from to @to, which is clean. Returns how many bytes were moved. */
size_t recycle_contents(struct span from, char *to);

/* Frees @emptied, whose pages have been moved away and which is in no region any more. */
void recycle_free_emptied(struct span emptied);

/* Whether @zone has a whole dirty unit, and it could be moved. */
bool recycle_is_possible(const struct zone *zone);

/* Moves dirty units under the clean pages of @taken, and shortens @taken->clean to match. */
void recycle_into(struct taken *taken, const struct zone *zone);

#endif
