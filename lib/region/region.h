/* SPDX-License-Identifier: MIT */
/*
 * Allocates, frees and resizes regions: runs of whole pages, each belonging to one space.
 *
 * Each module of the region layer uses only those before it in this list:
 *
 *	address space	descriptor, pool, reservation, unit, extent, adoption, sparse
 *	free pages	retain, take, reclaim, taint, allowance, prefault, pressure, purge, inherit
 *	placement	density, recycle, place
 *	regions		change, region, remap, relocate, survey
 *
 * Call fork_notice() before any function of the layer that takes the pool's lock.
 */
#ifndef FALLOW_REGION_REGION_H
#define FALLOW_REGION_REGION_H

#include "region/taint.h"

/* NULL if FALLOW_LIMIT or the kernel forbids it. */
struct region *region_allocate(const struct region_request *request);
void region_free(struct region *region);

/* Likewise, for a caller that has already had @taint from taint_examine() for the whole region. */
void region_free_examined(struct region *region, enum taint taint);

struct region_freed {
	size_t usable_size;
	bool was_untainted; /* its trailer showed that the host had left nothing on it */
};

/* Frees the region at @start, unless a double free has changed its @tag. Then the size is 0. */
struct region_freed region_free_tagged(char *start, uint8_t tag);

/* Changes the size and tag of a region that is not indexed, without moving it. */
bool region_resize(struct region *region, size_t size, uint8_t tag);

/* Likewise, to a larger size. The region may gain a trailer. */
bool region_grow(struct region *region, size_t size, uint8_t tag, bool has_trailer);

/*
 * Call this before shrinking a region with a trailer to @size. If the host may have left anything
 * on the region, this does the shrinking itself and returns true.
 */
bool region_shrink_if_tainted(struct region *region, size_t size);

void region_change_space(struct region *region, enum region_space space);

/* Populates a region from @offset on, if the page before @offset has been written. */
void region_populate_tail(const struct region *region, size_t offset);

#endif
