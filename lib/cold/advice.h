/* SPDX-License-Identifier: MIT */
/*
 * The cold service withholds pages from children by MADV_DONTFORK, of which the kernel keeps one bit, whoever
 * gave it. A page counts as "advised" while that advice is the service's alone, and only from those is it lifted.
 * A page that is away and not advised is *private*: no child is to have it.
 */
#ifndef FALLOW_COLD_ADVICE_H
#define FALLOW_COLD_ADVICE_H

#include "cold/range.h"

/*
 * Advises the mappings that @wanted lies in, and leaves in @wanted only what may be taken: pages that the host is shown
 * not to have kept from core dumps or wiped in children; nor kept from children, unless @takes_private. It needs
 * cold_ranges_lock, as the next three do. Returns 0 or a negative errno.
 */
int advice_apply(struct cold_range *range, struct pagesets *wanted, bool takes_private);

/* Around a fork: gives MADV_DOFORK or MADV_DONTFORK for the advised pages, and keeps the record. False if that fails. */
bool advice_repeat(const struct cold_range *range, int advice);

/* Lifts the service's advice. Returns false if some pages still have it. */
bool advice_lift(struct cold_range *range);

/* Records whether @pages, as far as they are in @range, are to be given back to children in the end. */
void advice_note(struct cold_range *range, struct span pages, bool is_advised);

bool advice_is_ours(const struct cold_range *range, const char *page);

#endif
