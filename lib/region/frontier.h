/* SPDX-License-Identifier: MIT */
/* The growth frontier: units made ready ahead of a growing heap. The pool's lock must be held. */
#ifndef FALLOW_REGION_FRONTIER_H
#define FALLOW_REGION_FRONTIER_H

#include "region/pool.h"

/* Whether the heap is big enough, and memory plentiful enough, for whole units to be resident. */
bool frontier_is_open(const struct zone *zone);

/*
 * Takes @shape from what is ready, after any dirty pages that lead up to it if @may_reuse. The caller is to
 * populate @to_populate once unlocked.
 */
struct claim frontier_take(const struct extent_shape *shape, bool may_reuse,
			   struct span *to_populate);

/*
 * Turns what is ready into dirty extents, and returns how many bytes that was. If @growing is not
 * NULL, it spares the zones that have grown since the last call, and says whether there were any.
 */
size_t frontier_release(bool *growing);

/* Forgets what is ready. */
void frontier_reset(void);

/* Checks the ready extents, and returns their bytes. */
size_t frontier_check(void);

#endif
