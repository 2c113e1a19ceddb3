/* SPDX-License-Identifier: MIT */
/* Native stacks, from libunwind. A walk needs little of the calling thread's own stack. */
#ifndef FALLOW_PROFILE_UNWINDER_H
#define FALLOW_PROFILE_UNWINDER_H

#include <stddef.h>

#include <fallow/error.h>

#include "base/loader/loader.h"

#define UNWINDER_DEPTH 128

/* More frames than Fallow has below its caller. */
#define UNWINDER_OWN_DEPTH 32

/* Return addresses, from the innermost. There are UNWINDER_DEPTH at most, and the rest is scratch. */
struct returns {
	size_t count;
	void *addresses[UNWINDER_DEPTH + UNWINDER_OWN_DEPTH];
};

/* Enters the loader. */
int unwinder_open(struct fallow_error *error);

/* Has stacks begin outside the library that holds @address. There is one such. */
void unwinder_hide(const void *address);

/*
 * The stack from @caller outwards. It may allocate, so the thread's sampling must be paused. It gives
 * @caller alone if that is the loader, under one of Fallow's locks, and under a new seccomp filter.
 */
void unwinder_walk(struct caller caller, struct returns *returns);

#endif
