/* SPDX-License-Identifier: MIT */
/* Population policy: which free pages a request gets. The caller holds the pool's lock. */
#ifndef FALLOW_REGION_PLACE_H
#define FALLOW_REGION_PLACE_H

#include "region/pool.h"

struct placement {
	struct span span;	 /* empty on failure */
	struct span untouched;	 /* the part that is on small pages and that nothing populates */
	struct span to_populate; /* other pages, that the caller is to populate once unlocked */
	size_t gaps_wanted; /* dirty bytes past the peak that need not go back on its account */
	bool fresh;	    /* it adds to the footprint */
	bool zeroed;
	bool filling; /* the pager may be filling it */
};

struct placement place_anywhere(const struct region_request *request,
				const struct extent_shape *shape);

/* @span must start just past a region. */
struct placement place_at(struct span span);

/*
 * Takes clean pages for a region that is growing, with as many again left clean on either side. Those are
 * for it and the region before it to grow into, and cost no memory until then.
 */
struct placement place_apart(const struct extent_shape *shape);

#endif
