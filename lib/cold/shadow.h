/* SPDX-License-Identifier: MIT */
/* Probes: a parcel's pages are moved, whole and at once, to a shadow of it. So no write is lost. */
#ifndef FALLOW_COLD_SHADOW_H
#define FALLOW_COLD_SHADOW_H

#include "cold/parcel.h"
#include "cold/presence.h"

/*
 * Takes what it can of @wanted, whose pages @presence shows to be the process's own. Returns false if
 * another thread was in the way, so that more may be had in a moment. The caller holds parcels_lock. Afterwards it
 * sends back any chunk that may be held, and settles the parcel.
 */
bool shadow_fill(struct parcel *parcel, const struct pagesets *wanted,
		 const struct presence *presence);

/* Gives up whichever of its shadow and its custody @parcel no longer needs. */
void shadow_settle(struct parcel *parcel);

/* Likewise. A unit of which a probe could keep nothing gets its huge page again, unless it is advised against one. */
void shadow_settle_and_collapse(struct parcel *parcel);

void shadows_reset_in_child(void);

/* Where the chunk's taken pages are. */
char *shadow_of_chunk(const struct parcel *parcel, size_t index);

#endif
