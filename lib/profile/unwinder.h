/* SPDX-License-Identifier: MIT */
/* Native stacks, from libunwind. A walk needs little of the calling thread's own stack. */
#ifndef FALLOW_PROFILE_UNWINDER_H
#define FALLOW_PROFILE_UNWINDER_H

#include <stddef.h>

#include <fallow/error.h>

#include "base/loader/loader.h"

#define UNWINDER_DEPTH 128

/* More frames than Fallow ever has between its caller and the unwinder. */
#define UNWINDER_OWN_DEPTH 32

/* Return addresses, innermost first. At most UNWINDER_DEPTH are kept; the rest is scratch. */
struct returns {
	size_t count;
	void *addresses[UNWINDER_DEPTH + UNWINDER_OWN_DEPTH];
};

/* Registers the fork hooks. */
void unwinder_prepare(void);

/* Enters the loader, with forks kept waiting. Returns -EBUSY if one is under way. */
int unwinder_open(struct fallow_error *error);

bool unwinder_is_open(void);

/* Whether a late filter keeps it from walking. */
bool unwinder_is_filtered(void);

/* Drops the innermost frames that lie in the library at @address. Only one library can be hidden. */
void unwinder_hide(const void *address);

/*
 * Walks the stack from @caller outwards. It may allocate, so the thread's sampling must be paused. It
 * gives only @caller if that is the loader, if one of Fallow's locks is held, under a late filter, or
 * before the unwinder is open.
 */
void unwinder_walk(struct caller caller, struct returns *returns);

#endif
