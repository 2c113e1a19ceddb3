/* SPDX-License-Identifier: MIT */
/* Native stacks, through libunwind. */
#ifndef FALLOW_TRACE_UNWINDER_H
#define FALLOW_TRACE_UNWINDER_H

#include <stddef.h>

#include <fallow/error.h>

#include "base/loader.h"

#define UNWINDER_DEPTH 128

/* Return addresses, from the innermost. */
struct returns {
	size_t count;
	void *addresses[UNWINDER_DEPTH];
};

int unwinder_open(struct fallow_error *error);

/* Has stacks begin outside the library that holds @address. There is one such. */
void unwinder_hide(const void *address);

/* The stack from @caller outwards, or @caller alone where unwinding is not safe. */
void unwinder_walk(struct caller caller, struct returns *returns);

#endif
