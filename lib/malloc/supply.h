/* SPDX-License-Identifier: MIT */
/* Where thread caches get and put back the blocks of a class: slabs, or a region for each. */
#ifndef FALLOW_MALLOC_SUPPLY_H
#define FALLOW_MALLOC_SUPPLY_H

#include "malloc/arena.h"

/* Which way the heap is going. These are hints, so threads may race on them. */
struct supply_trend {
	/* The fall in bytes taken from slabs, since their peak or since they were last purged. */
	_Alignas(CACHE_LINE) _Atomic size_t fall;
	_Atomic bool is_shrinking; /* nothing has been taken since shrink.c acted on a fall */

	/* When shrink.c last acted on growth: all growth until then, and bytes in use or cached. */
	_Alignas(CACHE_LINE) _Atomic uint64_t growth;
	_Atomic size_t live;
};

extern struct supply_trend supply_trend;

/* Stores up to @count blocks downwards from just below @end. Returns 0 if memory has run out. */
size_t supply_take(struct arena *arena, size_t class, void **end, size_t count);

/* Takes one block of a slab class. */
struct calloc_block supply_take_for_calloc(struct arena *arena, size_t class);

/* Reorders @blocks. */
void supply_put(size_t class, void **blocks, size_t count);

/* Likewise for blocks in slabs of any classes. */
void supply_put_mixed(void **blocks, size_t count);

#endif
