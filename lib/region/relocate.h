/* SPDX-License-Identifier: MIT */
/*
 * The ways to grow a region that is not indexed and has no room after it. Each returns the region
 * at its new place, with its contents; or NULL, and leaves it as it was.
 */
#ifndef FALLOW_REGION_RELOCATE_H
#define FALLOW_REGION_RELOCATE_H

#include "region/taint.h"

struct relocation {
	struct region *region;
	size_t size;
	uint8_t tag;
	bool has_trailer;
	enum taint taint; /* TAINT_UNKNOWN until one of the attempts has examined the region */
};

/* Grows the region into the dirty pages before it, and moves its contents down. */
struct region *relocate_slide(struct relocation *relocation);

/* Has the pager move the pages to where there is room to grow, unless a dirty extent would do. */
struct region *relocate_transplant(struct relocation *relocation);

/* Remaps the pages of a region of region_large_size() or more. */
struct region *relocate_remap(struct relocation *relocation);

/* Copies the contents to @grown, which the caller has allocated, and frees the region. */
void relocate_copy(struct relocation *relocation, const struct region *grown);

#endif
