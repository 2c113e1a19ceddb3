/* SPDX-License-Identifier: MIT */
/* The prefault window: units that are populated ahead of a growing heap. Each zone has one. */
#ifndef FALLOW_REGION_PREFAULT_H
#define FALLOW_REGION_PREFAULT_H

#include "region/take.h"

/* Whether the heap is big enough, and memory plentiful enough, for whole units to be resident. */
bool prefault_is_open(const struct zone *zone);

/*
 * Takes @shape from the window. With @may_reuse, it may begin in dirty pages just before the
 * window. The caller is to populate @to_populate after unlocking.
 */
struct taken prefault_take(const struct extent_shape *shape, bool may_reuse,
			   struct span *to_populate);

/*
 * Turns the windows into dirty extents, and returns their bytes. If @growing is not NULL, it spares
 * the zones that have grown since the last call, and says whether there were any.
 */
size_t prefault_release(bool *growing);

/* Empties the windows without reading the extents in them. */
void prefault_reset(void);

/* Checks the windows, and returns their bytes. */
size_t prefault_check(void);

#endif
