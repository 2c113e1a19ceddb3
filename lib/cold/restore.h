/* SPDX-License-Identifier: MIT */
/*
 * Puts pages back. These return 0 or a negative errno, and then the rest is still away: try again after
 * reading the kernel's messages. The caller settles the parcel afterwards.
 */
#ifndef FALLOW_COLD_RESTORE_H
#define FALLOW_COLD_RESTORE_H

#include "cold/parcel.h"

/* Those of a chunk's @pages that are away. */
int restore_pages(struct parcel *parcel, size_t index, pageset pages, enum vault_access access);
int restore_parcel(struct parcel *parcel);

/* Moves back a chunk's waiting pages if they may be held, and copies none. Returns false if any such is left. */
bool restore_held(struct parcel *parcel, size_t index);

/* Takes each such result that somebody is waiting for. It paces the tries, and in the end aborts. */
void restore_insist(int result);

/* For each change that the kernel announces. */
void restore_note_change(void);

/* Whether somebody is waiting for a page outside @other that may be held, and so must be moved. */
bool restore_is_awaited_elsewhere(const struct parcel *other);

#endif
