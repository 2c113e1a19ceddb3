/* SPDX-License-Identifier: MIT */
/* Central free lists: the slabs of one class in one arena, behind a lock taken once for a batch. */
#ifndef FALLOW_MALLOC_CENTRAL_H
#define FALLOW_MALLOC_CENTRAL_H

#include "base/threads/lock.h"
#include "malloc/slab.h"
#include "region/reclaim.h"

/* A slab with free blocks is on one list, and blocks are taken from the lists in this order. */
enum central_list {
	CENTRAL_ACTIVE, /* used in this epoch; oldest first, so that frees have time to gather */
	CENTRAL_AGEING, /* not used since a purge round began this epoch */
	CENTRAL_PURGED, /* idle, and its spare pages have been given back */
	CENTRAL_LIST_COUNT,
};

struct central {
	_Alignas(CACHE_LINE) struct lock lock;
	uint32_t epoch;
	struct slab_class class;
	/* Written under the lock, and read without it for hints and statistics. */
	_Atomic size_t free_blocks;
	_Atomic size_t taken_blocks;
	_Atomic size_t purged_blocks; /* the free blocks in slabs on CENTRAL_PURGED */
	_Atomic size_t demand;	      /* blocks taken since central_forget_demand() */
	_Atomic uint32_t slab_count;
	uint32_t first_epoch; /* older slabs were lost in a fork, and are not reused */
	struct list lists[CENTRAL_LIST_COUNT];
};

void central_init(struct central *central, size_t class);

/*
 * Stores up to @count blocks downwards from just below @end, and returns how many. Unless @grow_on
 * is NULL, it first adds a new slab on that target, and returns 0 if there is no memory for one.
 */
size_t central_take(struct central *central, const struct target *grow_on, void **end,
		    size_t count);

struct calloc_block {
	char *start; /* NULL if there is no memory for it */
	bool is_zero;
};

/* Likewise for one block, and says whether it needs clearing. */
struct calloc_block central_take_for_calloc(struct central *central, const struct target *grow_on);

/* Puts blocks of @class back in their slabs, locking each central list once. Reorders @blocks. */
void central_put(size_t class, void **blocks, size_t count);

/* Whether a block of @class is free in its slab. */
bool central_holds(size_t class, const char *block);

/* @return_pages gives up idle slabs' free pages. Returns whether it wants another round. */
bool central_purge(struct central *central, enum purge_depth depth, bool return_pages);

/* Free bytes that may be resident, less those that the recent demand will soon take. */
size_t central_spare_bytes(const struct central *central);
void central_forget_demand(struct central *central);

/* Gives up about @size bytes of free pages, from the longest unused slabs. Returns how many. */
size_t central_shrink(struct central *central, size_t size);

void central_enter_child(struct central *central);
void central_check(struct central *central);

#endif
