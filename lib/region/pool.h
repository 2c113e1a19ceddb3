/* SPDX-License-Identifier: MIT */
/* The pool: the region layer's one lock, its accounts, and taking free extents into use. */
#ifndef FALLOW_REGION_POOL_H
#define FALLOW_REGION_POOL_H

#include "base/threads/lock.h"
#include "region/zone.h"

struct pool {
	struct lock lock;
	size_t used;
	size_t peak_used;
	size_t recent_peak; /* since the last round of upkeep */
	size_t dirty_low;   /* the fewest dirty bytes since then: that many were never needed */
	_Atomic size_t footprint; /* everything that is not clean; read without the lock */
};

extern struct pool pool;

/* Pages taken from the pool. */
struct claim {
	struct span span;
	struct span clean; /* the run of clean pages that it ends with */
};

/* The rest need the lock. Those that return a claim return an empty one when they fail. */

struct claim pool_claim_dirty(const struct extent_shape *shape);

/* Grows a reservation if it must. @source receives the whole extent that the claim came from. */
struct claim pool_claim_clean(const struct extent_shape *shape, struct span *source);

/* Claims @span, which starts just past a region or an extent, across extents of either kind. */
struct claim pool_claim_at(struct span span);

/* Claims from @start, which is just past a region, to the end of its unit if all that is clean. Empty if not. */
struct span pool_claim_rest_of_unit(char *start);

/* Takes @part out of the free @extent, and into the accounts. */
void pool_take(struct span extent, struct span part, enum extent_kind kind);

/* Where @zone will next grow, less any clean extent that ends there. NULL if it is empty. */
char *pool_end(const struct zone *zone);

/* Writes a descriptor of no space and no tag, by which the layer holds @span out of the bins. */
struct region *pool_hold(struct span span);

/* For slow system calls on held pages. A fork from a signal's handler must know that they are not done. */
static inline void pool_step_out(void)
{
	lock_section_begin();
	lock_release(&pool.lock);
}

static inline void pool_step_in(void)
{
	lock_acquire(&pool.lock);
	lock_section_end();
}

#endif
