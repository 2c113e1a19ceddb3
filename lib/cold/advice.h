/* SPDX-License-Identifier: MIT */
/*
 * The keeper withholds pages from children by MADV_DONTFORK, of which the kernel keeps one bit, whoever gave
 * it. So a page is "borrowed" while that advice is the keeper's alone. Only such pages are taken, and only
 * from those is it lifted. The caller holds parcels_lock, but for the last.
 */
#ifndef FALLOW_COLD_ADVICE_H
#define FALLOW_COLD_ADVICE_H

#include "cold/parcel.h"

/*
 * Borrows the mappings that @wanted lies in, and leaves in it only what may be taken: nothing that the host
 * has kept from children or cores, or that cannot be shown not to be. Returns 0 or a negative errno.
 */
int advice_borrow(struct parcel *parcel, struct pagesets *wanted);

/* Returns false if some are still borrowed. */
bool advice_lift(struct parcel *parcel);

/* Records whether @pages, as far as they are in @parcel, are to be given back to children in the end. */
void advice_note(struct parcel *parcel, struct span pages, bool is_borrowed);

/* Lifts it from the borrowed ones among @pages, which the host has remapped to @destination. */
void advice_lift_remapped(const struct parcel *parcel, struct span pages, char *destination);

#endif
