/* SPDX-License-Identifier: MIT */
/* Finds where mappings end, with no /proc and no call that the C library's malloc does not make. */
#ifndef FALLOW_BASE_KERNEL_MAPPING_H
#define FALLOW_BASE_KERNEL_MAPPING_H

#include "base/data/span.h"

/* Both are false where the kernel will not say. Unlike sys_is_one_mapping(), they need nothing after @pages. */
bool mapping_covers(struct span pages);
bool mapping_breaks_in(struct span pages);

/* The longest start, or end, of @pages of which @holds is true; or one page. */
struct span mapping_longest_head(struct span pages, bool (*holds)(struct span pages));
struct span mapping_longest_tail(struct span pages, bool (*holds)(struct span pages));

#endif
