/* SPDX-License-Identifier: MIT */
/* Population policy: chooses which free pages a request gets, and how they are populated. */
#ifndef FALLOW_REGION_PLACE_H
#define FALLOW_REGION_PLACE_H

#include "region/extent.h"

struct placement {
	struct span span;	 /* empty on failure */
	struct span untouched;	 /* the part that is on small pages and that nothing populates */
	struct span to_populate; /* other pages, which the caller is to populate after unlocking */
	size_t gaps_wanted;	 /* dirty bytes that may stay although they raise the peak */
	bool fresh;		 /* it adds to the footprint */
	bool zeroed;
	bool filling; /* the pager may be filling it */
};

struct placement place_anywhere(const struct region_request *request,
				const struct extent_shape *shape);

/* Takes exactly @span, which starts just past a region. */
struct placement place_at(struct span span);

/*
 * Takes clean pages for a growing region, with a clean margin of the same size on either side. The
 * region and the one before it can grow into the margins, which cost no memory until then.
 */
struct placement place_apart(const struct extent_shape *shape);

#endif
