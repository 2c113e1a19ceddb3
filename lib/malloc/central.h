/* SPDX-License-Identifier: MIT */
/* Shelves: the slabs of one class in one arena, behind a lock that is taken once for a batch. */
#ifndef FALLOW_MALLOC_CENTRAL_H
#define FALLOW_MALLOC_CENTRAL_H

#include "base/threads/lock.h"
#include "malloc/slab.h"
#include "region/purge.h"

/* A slab with free blocks is on one list, and blocks are taken from the lists in this order. */
enum central_list {
	CENTRAL_ACTIVE, /* used in this epoch; oldest first, so that frees have time to gather */
	CENTRAL_AGEING, /* not used since upkeep began this epoch */
	CENTRAL_RESTED, /* idle, and its spare pages have been given back */
	CENTRAL_LIST_COUNT,
};

struct central {
	_Alignas(CACHE_LINE) struct lock lock;
	uint32_t epoch;
	struct slab_class class;
	/* Written under the lock, and read without it for hints and statistics. */
	_Atomic size_t free_blocks;
	_Atomic size_t taken_blocks;
	_Atomic size_t rested_blocks; /* of the free ones */
	_Atomic size_t demand;	      /* blocks taken since central_forget_demand() */
	_Atomic uint32_t slab_count;
	uint32_t
		first_epoch; /* slabs of earlier ones were lost in a raw fork, and are not reused */
	struct list lists[CENTRAL_LIST_COUNT];
};

void central_init(struct central *central, size_t class);

/* Stores up to @count blocks downwards from just below @end, and returns how many. */
size_t central_take(struct central *central, void **end, size_t count);

/* Likewise from a new slab. Returns 0 if there is no memory for one. */
size_t central_take_fresh(struct central *central, const struct target *target, void **end,
			  size_t count);

/* A block for calloc. */
struct zeroing {
	char *block; /* NULL if there is no memory for it */
	bool is_zero;
};

/* With a @target, it first adds a new slab there. */
struct zeroing central_take_for_zeroing(struct central *central, const struct target *target);

/* Puts blocks of @class back, each on its own shelf, with one lock for each. Reorders @blocks. */
void central_put(size_t class, void **blocks, size_t count);

/* Whether a block of @class is free in its slab. */
bool central_holds(size_t class, const char *block);

/* Frees empty slabs, and with @return_pages the spare pages of others. True if any are still young. */
bool central_purge(struct central *central, enum purge_depth depth, bool return_pages);

/* Free bytes whose pages may be resident, less those that demand as it has lately been will soon take. */
size_t central_spare_bytes(const struct central *central);
void central_forget_demand(struct central *central);

/* Frees slabs and returns spare pages, from the longest unused, up to about @size bytes. Returns how many. */
size_t central_shrink(struct central *central, size_t size);

void central_enter_child(struct central *central);
void central_check(struct central *central);

#endif
