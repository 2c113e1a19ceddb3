/* SPDX-License-Identifier: MIT */
/*
 * The cold service withholds pages from children by MADV_DONTFORK, of which the kernel keeps one
 * bit, whoever gave it. A page counts as "advised" while that advice is the service's alone. Only
 * such pages are taken, and only from those is it lifted. All but the last need cold_ranges_lock.
 */
#ifndef FALLOW_COLD_ADVICE_H
#define FALLOW_COLD_ADVICE_H

#include "cold/range.h"

/*
 * Advises the mappings that @wanted lies in, and leaves in @wanted only what may be taken: pages
 * that the host is shown not to have kept from children or core dumps. Returns 0 or a negative
 * errno.
 */
int advice_apply(struct cold_range *range, struct pagesets *wanted);

/* Lifts the service's advice. Returns false if some pages still have it. */
bool advice_lift(struct cold_range *range);

/* Records whether @pages, as far as they are in @range, are to be given back to children in the end. */
void advice_note(struct cold_range *range, struct span pages, bool is_advised);

/* Lifts it from the advised ones among @pages, which the host has remapped to @destination. */
void advice_lift_remapped(const struct cold_range *range, struct span pages, char *destination);

#endif
