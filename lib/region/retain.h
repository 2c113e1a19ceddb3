/* SPDX-License-Identifier: MIT */
/*
 * Decides how much freed memory stays mapped, and so charged to the process. The host believes that
 * a block with a trailer is unmapped when it is freed, so the pages of such blocks have a quota.
 */
#ifndef FALLOW_REGION_RETAIN_H
#define FALLOW_REGION_RETAIN_H

#include "region/descriptor.h"

#define RETAIN_QUOTA_MAX (132 * MIB)

/* What the host has asked for with mallopt(). All zeros leaves the layer to its own judgement. */
struct retain_tuning {
	size_t trim_threshold; /* free bytes that only a trim or a limit takes away */
	size_t top_pad;	       /* likewise, and mapped ahead whenever the heap grows */
	bool trims_on_free;    /* whole units beyond both go back without waiting */
	bool has_no_quota;     /* the pages of a region with a trailer are never kept */
};

extern struct retain_tuning retain_tuning; /* under the pool's lock */

/* Whether the host has asked for at least @free_bytes to be kept. */
bool retain_covers(size_t free_bytes);

/* Likewise for all dirty extents and @more bytes besides. Takes the pool's lock. */
bool retain_covers_pool_and(size_t more);

/* The dirty bytes beyond what the host has asked to be kept. */
size_t retain_spare(void);

/*
 * Record that @size bytes of a block, with or without a trailer, have just become dirty. They
 * return how much of the extent that the bytes joined is to be unmapped now.
 */
size_t retain_note_freed_with_trailer(size_t size);
size_t retain_note_freed(size_t size, size_t extent_size);

/* The bytes by which the quota is exceeded. */
size_t retain_excess(void);

/* Records that @size bytes have been unmapped for exceeding the quota. */
void retain_note_dropped(size_t size);

/* Records a new region with a trailer, of which @reused bytes were dirty. */
void retain_note_taken(size_t size, size_t reused);

/* Whether mapped memory counts against a limit. The first asks the kernel, the second remembers. */
bool retain_read_limits(void);
bool retain_charge_is_limited(void);

/* Whether the process has an rlimit on @resource now. Needs no lock. */
bool retain_has_limit(int resource);

#endif
