/* SPDX-License-Identifier: MIT */
/* The steps that every change to a region is made of, for region.c and relocate.c. */
#ifndef FALLOW_REGION_CHANGE_H
#define FALLOW_REGION_CHANGE_H

#include "region/place.h"
#include "region/reservation.h"
#include "region/taint.h"

/* Dirty extents may always carry the footprint this far past the recent peak. */
#define CHANGE_PEAK_SLACK_MIN (4 * MIB)

/* No dirty extent between regions, or gap, is expected to serve a request of this size. */
#define CHANGE_GAP_MAX (32 * MIB)

/* Writes the descriptor and tag of a new region. */
struct region *change_describe(const struct region_request *request,
			       const struct placement *placement);
void change_tag(const struct reservation *reservation, const struct region *region, uint8_t tag);
void change_account(const struct region *region, size_t added, size_t removed);

/* Has the pager follow the program's writes through @untouched, if that is long enough. */
void change_follow(struct region *region, struct span untouched, size_t written_before);

/* Ends a change that took pages. Unlocks, and gives dirty pages back to make up for fresh ones. */
void change_unlock_after_growth(const struct placement *placement);

/*
 * Frees @span, and returns the dirty extent that it became part of, if any. The caller must call
 * change_account() and, for TAINT_SUSPECTED, taint_scrub_held().
 */
struct span change_release(struct span span, enum taint taint);

#endif
