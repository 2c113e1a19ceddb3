/* SPDX-License-Identifier: MIT */
/* Moves a range's contents by moving its pages. */
#ifndef FALLOW_REGION_REMAP_H
#define FALLOW_REGION_REMAP_H

#include "base/data/span.h"

/*
 * Makes the bytes of @from appear at @to, which has the same offset within its unit. Whole units
 * are remapped and the rest is copied. Returns the units of @from that are now unmapped.
 */
struct span remap_contents(struct span from, char *to);

/* Likewise for pages that may be tainted. No file, protection or advice on forks goes along. */
struct span remap_suspect_contents(struct span from, char *to);

#endif
