/* SPDX-License-Identifier: MIT */
/* Finds and scans a thread's stacks. It may be stopped on one that the collector was never told of. */
#ifndef FALLOW_LIBGC_SPACE_STACKS_H
#define FALLOW_LIBGC_SPACE_STACKS_H

#include "libgc/space/mutator.h"

void stacks_init(void);

/* For the thread itself. */
struct own_stack stacks_find_own(void);

/* While threads are stopped. Returns how many bytes there were. */
size_t stacks_mark(void);

#endif
