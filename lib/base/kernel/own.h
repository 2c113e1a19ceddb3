/* SPDX-License-Identifier: MIT */
/*
 * Which addresses are Fallow's own, so that the cold service takes none of them for the host's. A mapping is
 * recorded before any of its pages is touched. Nothing here takes a lock.
 */
#ifndef FALLOW_BASE_KERNEL_OWN_H
#define FALLOW_BASE_KERNEL_OWN_H

#include "base/data/span.h"

/* Whether cold pages are on, or the settings have not been read yet. */
extern bool own_is_wanted;

/* Does nothing if they are off. The record ends with own_remove() of any span that begins at the same place. */
void own_add(struct span span);
bool own_remove(struct span span);

/* Likewise, but the record never ends. */
void own_add_for_good(struct span span);

/* The part of @span that lies in the first record to overlap it, or an empty span at its end. */
struct span own_first_in(struct span span);

#endif
