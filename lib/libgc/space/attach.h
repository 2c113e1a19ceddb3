/* SPDX-License-Identifier: MIT */
/* The threads that come to the conservative space and leave it. All of this is locked. */
#ifndef FALLOW_LIBGC_SPACE_ATTACH_H
#define FALLOW_LIBGC_SPACE_ATTACH_H

#include "libgc/space/mutator.h"

void attach_init(void);
void attach_enter_child(void);

/* Takes back a thread's free cells. Does nothing for NULL. */
void attach_empty_cache(struct cells_mutator *mutator);

#endif
