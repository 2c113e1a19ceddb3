/* SPDX-License-Identifier: MIT */
/* Gives dirty extents back to the kernel. Call these without the pool's lock. */
#ifndef FALLOW_REGION_RECLAIM_H
#define FALLOW_REGION_RECLAIM_H

#include "region/region.h"

#define RECLAIM_ANY_PAGES 0

/*
 * Tries about @size bytes, from the largest extents down to those of @shortest bytes. Unless that
 * is less than a unit it takes only whole units, which is cheap and breaks no huge page.
 */
void reclaim_dirty(size_t size, size_t shortest);

/* Unmaps every unit that is wholly clean. */
void reclaim_address_space(void);

/* Whether the process started with a limit on its address space. */
bool reclaim_address_space_is_limited(void);

/* In a child, what other threads were giving back becomes dirty again, if the pool is @sound. */
void reclaim_enter_child(bool sound);

#endif
