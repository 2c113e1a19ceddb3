/* SPDX-License-Identifier: MIT */
/*
 * Which blocks have earned huge pages and population ahead. A block of several pages may be a buffer that is
 * filled or one that holds a single line, and is over too soon for a watch to tell. So the pager samples
 * some that are on small pages, and each dense one earns credit: bytes that get huge pages at once.
 * The caller holds the pool's lock.
 */
#ifndef FALLOW_REGION_DENSITY_H
#define FALLOW_REGION_DENSITY_H

#include "region/region.h"

/* A region of this size is left to a watch. */
#define DENSITY_REGION_MAX (32 * MIB)

/* Whether @size bytes of @request may be populated ahead, which uses up that much credit. */
bool density_spend(const struct region_request *request, size_t size);

/* Whether less than @size of it is left. */
bool density_runs_short(size_t size);

/* Whether blocks like those of @request were last seen to be left mostly untouched. */
bool density_is_doubted(const struct region_request *request);

/* Comes before @request is placed. */
void density_sample(const struct region_request *request);

/* Hears that @request has been given @fresh, on small pages. */
void density_observe(const struct region_request *request, struct span fresh);

/* Hears that @span has been freed, and so will no longer show what was written there. */
void density_forget(struct span span);

#endif
