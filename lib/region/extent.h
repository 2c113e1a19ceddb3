/* SPDX-License-Identifier: MIT */
/* Free extents, binned by size. Dirty and clean ones have separate bins, and never merge. */
#ifndef FALLOW_REGION_EXTENT_H
#define FALLOW_REGION_EXTENT_H

#include "region/pool.h"

/* What to look for in @zone: @size bytes, at an address that is @phase modulo @alignment. */
struct extent_shape {
	size_t size;
	size_t alignment;
	size_t phase;
	struct zone *zone;
};

/* Frees @span, whose pages have no tags. Returns the extent that it became part of. */
struct span extent_add(struct span span, enum extent_kind kind);

/* Takes @part out of the free extent @extent. */
void extent_take(struct span extent, struct span part, enum extent_kind kind);

/* Keeps @span out of the bins, under a descriptor with no space and no tag, which it returns. */
struct region *extent_hold(struct span span);

/* Likewise, under a descriptor that may be compact. Nothing but extent_add() of all of @span may end the hold. */
struct region *extent_hold_until_added(struct span span);

/* Finds the first place for @shape in @extent. */
bool extent_fit(struct span extent, const struct extent_shape *shape, struct span *part);

/* One of the smallest extents that hold @shape, and the place in it; or an empty span. */
struct span extent_find(const struct extent_shape *shape, enum extent_kind kind, struct span *part);

/* One of the largest extents in @zone, or in any if that is NULL; or an empty span. */
struct span extent_largest(const struct zone *zone, enum extent_kind kind);

/* The longest unused of the smallest extents of about @least bytes or more; or an empty span. */
struct span extent_smallest(enum extent_kind kind, size_t least);

/* The extent that starts at @address, just past a region or an extent; or an empty span. */
struct span extent_starting_at(char *address, enum extent_kind *kind);

/* The extent of @kind that ends at @address, or an empty span there. */
struct span extent_ending_at(char *address, enum extent_kind kind);

void extent_visit(enum extent_kind kind, void (*visit)(struct span extent));
size_t extent_bytes(enum extent_kind kind);

/* Empties every bin without reading the extents in it. */
void extent_reset(void);

/* Checks the bins, and returns how many extents they hold. */
size_t extent_check(void);

#endif
