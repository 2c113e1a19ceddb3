/* SPDX-License-Identifier: MIT */
/*
 * Zones: the part of the pool that serves one NUMA target. A zone has its own reservations, so its
 * free pages are reused only where they are. On one node there is one zone. The pool's lock guards
 * them all.
 */
#ifndef FALLOW_REGION_ZONE_H
#define FALLOW_REGION_ZONE_H

#include "numa/target.h"
#include "region/extent.h"

struct zone {
	const struct target *target;
	struct zone *next;
	struct reservation *newest;
	size_t used;
	size_t by_space[REGION_SPACE_COUNT];

	/* The growth frontier's units, oldest first. */
	struct list ready;
	size_t ready_bytes;
	size_t filled_bytes; /* of those, which the pager was asked for */
	size_t taken_bytes;  /* of the bytes in use, at most this many came through the frontier */
	uint64_t last_fill;
	bool is_racing; /* its last two fills came close together */
	bool has_grown;

	struct extent_set extents[EXTENT_KIND_COUNT];
};

extern struct zone zone_anywhere;

#define zone_for_each(each) for (struct zone *each = &zone_anywhere; each; (each) = (each)->next)

/* NULL if it is new and there is no memory to describe it. */
struct zone *zone_for(const struct target *target);

/* Bytes of an enum region_space, in all of them. */
size_t zones_used_by(int space);

#endif
