/* SPDX-License-Identifier: MIT */
/*
 * Decides which blocks have earned huge pages and population ahead. A block of several pages may be
 * filled or may hold a single line, and is too short for the pager to follow. So the pager samples
 * some that are on small pages, and each dense sample earns credit: bytes that get huge pages at
 * once.
 */
#ifndef FALLOW_REGION_DENSITY_H
#define FALLOW_REGION_DENSITY_H

#include "region/descriptor.h"

/* From this size a region is not sampled, and the pager only follows it. */
#define DENSITY_REGION_MAX (32 * MIB)

/* Whether @size bytes of @request may be populated ahead, which uses up that much credit. */
bool density_spend(const struct region_request *request, size_t size);

/* Whether less than @size bytes of credit are left. */
bool density_runs_short(size_t size);

/* Whether blocks like those of @request were last seen to be left mostly untouched. */
bool density_is_sparse(const struct region_request *request);

/* Has an earlier block sampled, if one is due. Call this before @request is placed. */
void density_sample(const struct region_request *request);

/* Records that @request has been given @fresh, on small pages, which a later call may sample. */
void density_observe(const struct region_request *request, struct span fresh);

/* Records that @span has been freed, and so will no longer show what was written there. */
void density_forget(struct span span);

#endif
