/* SPDX-License-Identifier: MIT */
/* Takes free pages into use, and grows the reservations when there are none. */
#ifndef FALLOW_REGION_TAKE_H
#define FALLOW_REGION_TAKE_H

#include "region/extent.h"

struct taken {
	struct span span;  /* empty on failure */
	struct span clean; /* the run of clean pages that @span ends with */
};

struct taken take_dirty(const struct extent_shape *shape);

/* Grows a reservation if it must. @source receives the whole extent that the pages came from. */
struct taken take_clean(const struct extent_shape *shape, struct span *source);

/* Takes @span, which starts just past a region or an extent, across extents of either kind. */
struct taken take_at(struct span span);

/* Takes the pages from @start, just past a region, to the end of its unit, if all are clean. */
struct span take_rest_of_unit(char *start);

/* Takes @part out of the free @extent, and updates the pool's accounts. */
void take_part(struct span extent, struct span part, enum extent_kind kind);

/* The end of @zone's newest reservation, less any clean extent there. NULL if it has none. */
char *take_growth_point(const struct zone *zone);

#endif
