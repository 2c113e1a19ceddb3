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

/* Likewise, but leaves what the host has asked to be kept. For whatever no limit or trim demands. */
void reclaim_spare(size_t size, size_t shortest);

/* Likewise, but from the shortest extents up, which are the least likely to fit anything. */
void reclaim_scraps(size_t size);

/* Unmaps every unit that is wholly clean. */
void reclaim_address_space(void);

/* The host may have just limited what it can map. If so, unmaps all that is free. */
PRIVATE_API void fallow_reclaim_under_limit(void);

/* Whether the process started with a limit on its address space. */
bool reclaim_address_space_is_limited(void);

/* In a child, what other threads were giving back becomes dirty again, if the pool is @sound. */
void reclaim_enter_child(bool sound);

/* For pages that have gone back some other way: counts them, and tells region_on_reclaim()'s function. */
void reclaim_count(struct span returned);
void reclaim_announce(struct span piece);

/* These two need the pool's lock. */

/* Frees @piece, which has gone back. @unmap_soon is for memory that the host takes to be unmapped. */
void reclaim_add_clean(struct span piece, bool unmap_soon);

/*
 * Gives back about @size bytes of the dirty @extent, mostly whole units, with their commit charge. Returns how
 * many. Drops the lock for a while.
 */
size_t reclaim_charge(struct span extent, size_t size);

#endif
