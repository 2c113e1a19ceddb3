/* SPDX-License-Identifier: MIT */
/* The steps that every change to a region is made of. The caller holds the pool's lock unless one says otherwise. */
#ifndef FALLOW_REGION_STEPS_H
#define FALLOW_REGION_STEPS_H

#include "region/place.h"
#include "region/reservation.h"

/* What is known of pages that lose their owner. */
enum region_state {
	REGION_UNEXAMINED,
	REGION_CLEARED,
	REGION_SUSPECT,
};

size_t region_span_size(size_t usable_size, bool witnessed);
bool region_fits_limit(size_t more);

struct region *region_describe(const struct region_request *request,
			       const struct placement *placement);
void region_set_tag(const struct reservation *reservation, const struct region *region,
		    uint8_t tag);
void region_account(const struct region *region, size_t added, size_t removed);

/* Has the pager follow @untouched, if it is long enough to hold a probe and a window. */
void region_watch(struct region *region, struct span untouched, size_t written_before);

/* Ends a change that took more pages: drops the lock, and makes up for any that were fresh. */
void region_unlock_after_growth(const struct placement *placement);

/* Called without the pool's lock, since it may take a while. */
enum region_state region_examine(const struct region *region, struct span given_up);

/*
 * The pages lose their owner, but its accounts are the caller's to settle, and then leftovers_purge()
 * is the caller's to call. Returns the dirty extent that they became part of, if any.
 */
struct span region_release(struct span span, enum region_state state);

#endif
