/* SPDX-License-Identifier: MIT */
/*
 * How much freed memory stays for reuse. It is charged to the process until it is unmapped, so what
 * comes from regions with a witness, which the host takes to be unmapped at once, has an allowance.
 * The caller holds the pool's lock.
 */
#ifndef FALLOW_REGION_RETAIN_H
#define FALLOW_REGION_RETAIN_H

#include "region/region.h"

#define RETAIN_ALLOWANCE_MAX (132 * MIB)

extern struct region_tuning retain_tuning;

/* Whether the host has asked for no less than @free_bytes to be kept. */
bool retain_covers(size_t free_bytes);

/* How much of the dirty memory the host has not asked to be kept. */
size_t retain_spare(void);

/*
 * Each hears that @size bytes of a block have just become dirty, and returns how much of the extent
 * that they joined is to be unmapped now.
 */
size_t retain_note_witnessed(size_t size);
size_t retain_note_plain(size_t size, size_t extent_size);

/* How far what is kept of regions with a witness is over the allowance. */
size_t retain_excess(void);

/* Hears that @size bytes have been unmapped for being over the allowance. */
void retain_note_dropped(size_t size);

/* Hears of a new region with a witness, of which @reused bytes were dirty. */
void retain_note_taken(size_t size, size_t reused);

/* Whether mapped memory counts against a limit: now, or when that was last read. */
bool retain_read_limits(void);
bool retain_charge_is_limited(void);

/* Whether the process has a limit on @resource now. This one needs no lock. */
bool retain_has_limit(int resource);

#endif
