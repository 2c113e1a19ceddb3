/* SPDX-License-Identifier: MIT */
/*
 * The pool: the region layer's one lock, its accounts, and its zones. A zone serves one NUMA target
 * from reservations of its own, so free pages are reused only on their node. One node has one zone.
 */
#ifndef FALLOW_REGION_POOL_H
#define FALLOW_REGION_POOL_H

#include "base/threads/lock.h"
#include "region/descriptor.h"

struct pool {
	struct lock lock; /* guards the whole layer's state */
	size_t used;
	size_t peak_used;
	size_t recent_peak; /* of @used, since the last purge round */
	size_t dirty_low;   /* the fewest dirty bytes since then: that many were never needed */
	_Atomic size_t footprint; /* all bytes that are not clean; read without the lock */
};

extern struct pool pool;

enum extent_kind {
	EXTENT_DIRTY, /* has been used, and may be resident */
	EXTENT_CLEAN, /* reads as zeros, once it is mapped, and is not resident */
	EXTENT_KIND_COUNT,
};

#define EXTENT_BINS 320

/* One zone's free extents of one kind: see extent.h. */
struct extent_set {
	uint64_t occupied[EXTENT_BINS / 64];
	struct list bins[EXTENT_BINS]; /* meaningful only where occupied */
};

struct zone {
	const struct target *target;
	struct zone *next;
	struct reservation *newest;
	size_t used;
	size_t by_space[REGION_SPACE_COUNT];

	/* The prefault window: see prefault.h. */
	struct list ready; /* its extents, oldest first */
	size_t ready_bytes;
	size_t filled_bytes; /* the ready bytes that the pager was asked to fill */
	size_t taken_bytes;  /* of the bytes in use, at most this many came from the window */
	uint64_t last_fill;
	bool is_racing; /* the last two fills came close together */
	bool has_grown; /* since the last purge round */

	struct extent_set extents[EXTENT_KIND_COUNT];
};

extern struct zone pool_first_zone;

#define zone_for_each(each) for (struct zone *each = &pool_first_zone; each; (each) = (each)->next)

/* Makes the zone at its first use. NULL if there is no memory for that. */
struct zone *pool_zone(const struct target *target);

/* Bytes of an enum region_space, in all zones. */
size_t pool_used_by(int space);

/* Whether FALLOW_LIMIT allows @more bytes to be in use. */
bool pool_fits_limit(size_t more);

/*
 * Drops the lock for a slow system call on held pages. The thread still counts as holding a lock,
 * so that a fork from a signal's handler knows that the work is unfinished.
 */
static inline void pool_step_out(void)
{
	critical_section_begin();
	lock_release(&pool.lock);
}

static inline void pool_step_in(void)
{
	lock_acquire(&pool.lock);
	critical_section_end();
}

#endif
