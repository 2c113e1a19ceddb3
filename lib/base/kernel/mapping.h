/* SPDX-License-Identifier: MIT */
/* Finds where mappings end, without /proc and with only calls that the C library's malloc makes. */
#ifndef FALLOW_BASE_KERNEL_MAPPING_H
#define FALLOW_BASE_KERNEL_MAPPING_H

#include "base/data/span.h"

/*
 * Whether @pages lie in one mapping, and whether they do not. Both are false if the kernel will not
 * say. Unlike sys_is_one_mapping(), they need no page after @pages.
 */
bool mapping_covers(struct span pages);
bool mapping_breaks_in(struct span pages);

/* The longest prefix, or suffix, of @pages for which @holds is true; at least one page. */
struct span mapping_longest_head(struct span pages, bool (*holds)(struct span pages));
struct span mapping_longest_tail(struct span pages, bool (*holds)(struct span pages));

#endif
