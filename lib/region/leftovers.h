/* SPDX-License-Identifier: MIT */
/*
 * Freed pages on which the host may have left something. They are mapped afresh before anyone else gets
 * them. The caller holds the pool's lock.
 */
#ifndef FALLOW_REGION_LEFTOVERS_H
#define FALLOW_REGION_LEFTOVERS_H

#include "base/data/span.h"

/* Holds @span, which has no tags, out of use until it has been purged. */
void leftovers_add(struct span span);

/* The next two drop the lock for a while. */

/* Frees all that is held. What the kernel refuses to replace is tried again by the next call. */
void leftovers_purge(void);

/* Maps zeros over @pages, which stay their owner's. Returns 0 or a negative errno. */
int leftovers_replace(struct span pages);

/* In a child, what other threads were purging is held again, if the pool is @sound. */
void leftovers_enter_child(bool sound);

#endif
