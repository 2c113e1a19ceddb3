/* SPDX-License-Identifier: MIT */
/* Changes the profile store. */
#ifndef FALLOW_PROFILE_STORE_H
#define FALLOW_PROFILE_STORE_H

#include "profile/entries.h"

/*
 * These need the lock. They may move the mapping, and return 0 if it is full or closed. A fork cannot
 * always wait for the lock, so each single write leaves the store in a state that a child can add to.
 */

/* Starts sampling into an empty store. Returns 0 or a negative errno. */
int profile_store_open(uint64_t interval);

/* Stops sampling, and frees the entries. */
void profile_store_close(void);

/* Finds the entry whose key is @head and then @tail, or adds it with a value of zeros. */
uint32_t profile_store_intern(enum entry_kind kind, struct span head, struct span tail);

/* Truncates @name and @file if they are very long. */
uint32_t profile_store_intern_name(const char *name, const char *file);

/* NULL if the site with this id went when the store was last closed. */
struct site *profile_store_find_site(uint32_t id);

/* @change is negative for a free. */
void profile_store_count(struct site *site, struct amount change);

#endif
