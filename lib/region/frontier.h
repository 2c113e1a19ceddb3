/* SPDX-License-Identifier: MIT */
/* The growth frontier: units made ready ahead of a growing heap. The pool's lock must be held. */
#ifndef FALLOW_REGION_FRONTIER_H
#define FALLOW_REGION_FRONTIER_H

#include "region/pool.h"

/* Whether the heap is big enough, and memory plentiful enough, for whole units to be resident. */
bool frontier_is_open(void);

/* @size bytes of zeros, or an empty span. The caller is to populate @to_populate once unlocked. */
struct span frontier_take(size_t size, struct span *to_populate);

/* Whether the frontier has been taken from since this was last asked. */
bool frontier_has_moved(void);

/* Turns what is ready into dirty extents. Returns how many bytes that was. */
size_t frontier_release(void);

/* Forgets what is ready. */
void frontier_reset(void);

/* Checks the ready extents, and returns their bytes. */
size_t frontier_check(void);

#endif
