/* SPDX-License-Identifier: MIT */
/* Gives free pages back to the kernel, and keeps the table of clients that take part in that. */
#ifndef FALLOW_REGION_RECLAIM_H
#define FALLOW_REGION_RECLAIM_H

#include "region/descriptor.h"

enum purge_depth {
	PURGE_IDLE,	  /* whatever has gone unused for a whole round */
	PURGE_REGIONS,	  /* every region that can be freed */
	PURGE_EVERYTHING, /* and every free page inside the others */
};

/* What a space's owner does when memory goes back. Either may be NULL. Both run on any thread. */
struct reclaim_client {
	/* Frees what it has cached, and returns whether it wants another purge round. */
	bool (*purge)(enum purge_depth depth, bool may_fence_threads);
	/* Drops its side tables for the free pages @piece, which stay held until it returns. */
	void (*forget)(struct span piece);
};

void reclaim_register(enum region_space space, const struct reclaim_client *client);
bool reclaim_purge_clients(enum purge_depth depth, bool may_fence_threads);
void reclaim_tell_clients(struct span piece);

#define RECLAIM_ANY_PAGES 0

/*
 * Gives back about @size dirty bytes, from the largest extents down to those of @shortest bytes.
 * With a @shortest of a unit or more it takes only whole units, which breaks no huge page.
 */
void reclaim_dirty(size_t size, size_t shortest);

/* Likewise, but leaves what the host has asked to be kept, as all but limits and trims must. */
void reclaim_spare(size_t size, size_t shortest);

/* Likewise, but from the shortest extents up, which are the least likely to fit a request. */
void reclaim_fragments(size_t size);

/* Gives back pages inside a region, whose contents the owner no longer needs. */
bool reclaim_pages(struct span pages);

/* Splits any huge pages under @span, so that parts of them can really be freed. This is slow. */
void reclaim_split_huge_pages(struct span span);

/* Counts pages that the caller has given back itself. */
void reclaim_count(struct span returned);

/* Unmaps every unit that is wholly clean. */
void reclaim_address_space(void);

/* The host may have just limited what it can map. If so, unmaps all that is free. */
PRIVATE_API void fallow_reclaim_under_limit(void);

/* Whether the process started with a limit on its address space. */
bool reclaim_address_space_is_limited(void);

/* For a plug-in that is being unloaded: unmaps free units, and zones that hold only metadata. */
void reclaim_unload(void);

/* Unlike the functions above, the rest are called with the pool's lock held. */

/* Frees @piece, which has gone back. @unmap_soon is for memory that the host believes unmapped. */
void reclaim_add_clean(struct span piece, bool unmap_soon);

/*
 * Gives back about @size bytes of the dirty @extent, mostly whole units, with their commit charge.
 * Returns how many. Drops the lock for a while.
 */
size_t reclaim_charge(struct span extent, size_t size);

/* In a child, what other threads were giving back becomes dirty again, if the pool is @sound. */
void reclaim_enter_child(bool sound);

#endif
