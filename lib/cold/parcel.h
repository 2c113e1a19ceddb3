/* SPDX-License-Identifier: MIT */
/*
 * Parcels: what the keeper knows of each unit. A page that it has taken is "away". It first waits as it
 * is, in the parcel's shadow, in case the program misses it. After that it is frozen: compressed with
 * its chunk's others into a deposit. Only the keeper's thread uses any of lib/cold/ but keeper.c,
 * and what host.c reaches under parcels_lock.
 */
#ifndef FALLOW_COLD_PARCEL_H
#define FALLOW_COLD_PARCEL_H

#include "base/threads/lock.h"
#include "cold/pageset.h"
#include "cold/vault.h"

struct chunk {
	pageset taken;	  /* by the last probe, and packed together in the shadow */
	bool may_be_held; /* by the kernel, so that those pages must be moved back and not copied */
	pageset waiting;
	pageset frozen;
	pageset stored; /* in the deposit, where those that are no longer frozen are stale */
	/*
	 * Being discarded, for all that is known. The kernel announces that before it acts, and would
	 * miss a page that was taken in between. The doubt ends when the page is seen to be missing.
	 */
	pageset doubtful;
	_Atomic pageset borrowed; /* see advice.h */

	/* See thrift.h. */
	pageset hot;
	uint8_t strikes;
	uint64_t rest_end;

	struct deposit deposit;
	uint64_t checksum; /* of the stored pages themselves */
};

struct parcel {
	char *start;
	char *shadow; /* while there is a probe */
	uint64_t probe_start;
	uint64_t awaited_since;	 /* when one of its pages that may be held first could not be had */
	uint64_t changes_before; /* how many had been announced by then */
	uint64_t held_until;
	size_t shared_size; /* of pages that it shared with a child when it was registered */
	bool is_registered;
	bool is_withheld; /* from children */
	bool is_spoiled;  /* part of it is no longer registered */
	bool was_full;	  /* its last probe was of every page */
	bool shadow_is_registered;
	bool claim_is_put_off; /* see sharing.h */
	bool has_unclaimed;    /* since then, a page has refused to move */
	struct chunk chunks[];
};

/*
 * For changing which parcels there are, which are withheld, and what is borrowed; and held throughout a probe.
 * The keeper only tries it, since its holder's stack may be cold.
 */
extern struct lock parcels_lock;

static inline bool parcels_are_locked(void)
{
	return relaxed_load(&parcels_lock.state) != LOCK_FREE || lock_holding_all;
}

/* For the unit at @address. The first gives NULL if there is none, and the second may move the others. */
struct parcel *parcel_find(const char *address);
struct parcel *parcel_make(char *address);

/* The one after @parcel, or the first if that is NULL. */
struct parcel *parcel_next(const struct parcel *parcel);

#define for_each_parcel(parcel) \
	for (struct parcel *parcel = parcel_next(NULL); parcel; (parcel) = parcel_next(parcel))

void parcels_close(void);
void parcels_reset_in_child(void);

static inline struct span parcel_span(const struct parcel *parcel)
{
	return (struct span){ parcel->start, geometry_unit() };
}

static inline char *parcel_chunk_start(const struct parcel *parcel, size_t index)
{
	return parcel->start + index * chunk_size();
}

static inline pageset chunk_away(const struct chunk *chunk)
{
	return chunk->waiting | chunk->frozen;
}

size_t parcel_away_size(const struct parcel *parcel);
bool parcel_has_any_waiting(const struct parcel *parcel);

/* Tells the region layer what is away. */
void parcel_publish(const struct parcel *parcel);

/* Records that @pages are not away any more. Their copies go. */
void chunk_forget(struct chunk *chunk, pageset pages);

#endif
