/* SPDX-License-Identifier: MIT */
/* Shelves: the slabs of one class in one arena, behind a lock that is taken once for a batch. */
#ifndef FALLOW_MALLOC_SHELF_H
#define FALLOW_MALLOC_SHELF_H

#include "base/lock.h"
#include "malloc/slab.h"
#include "region/upkeep.h"

/* A slab with free blocks is on one list, and blocks are taken from the lists in this order. */
enum shelf_list {
	SHELF_ACTIVE, /* used in this epoch; oldest first, so that frees have time to gather */
	SHELF_AGEING, /* not used since upkeep began this epoch */
	SHELF_RESTED, /* idle, and its spare pages have been given back */
	SHELF_LIST_COUNT,
};

struct shelf {
	_Alignas(CACHE_LINE) struct lock lock;
	uint32_t epoch;
	struct slab_class class;
	/* Written under the lock, and read without it for hints and statistics. */
	_Atomic size_t free_blocks;
	_Atomic size_t taken_blocks;
	_Atomic uint32_t slab_count;
	uint32_t
		first_epoch; /* slabs of earlier ones were lost in a raw fork, and are not reused */
	struct list lists[SHELF_LIST_COUNT];
};

void shelf_init(struct shelf *shelf, size_t class);

/* Stores up to @count blocks downwards from just below @end, and returns how many. */
size_t shelf_take(struct shelf *shelf, void **end, size_t count);

/* Likewise from a new slab. Returns 0 if there is no memory for one. */
size_t shelf_take_fresh(struct shelf *shelf, const struct target *target, void **end, size_t count);

/* Puts blocks of @class back, each on its own shelf, with one lock for each. Reorders @blocks. */
void shelf_put(size_t class, void **blocks, size_t count);

/* Whether a block of @class is free in its slab. */
bool shelf_holds(size_t class, const char *block);

/* Frees empty slabs, and with @return_pages the spare pages of others. True if any are still young. */
bool shelf_upkeep(struct shelf *shelf, enum upkeep_depth depth, bool return_pages);

void shelf_enter_child(struct shelf *shelf);
void shelf_check(struct shelf *shelf);

#endif
