/* SPDX-License-Identifier: MIT */
/* Which of a code space's pages hold code, and what fills the rest. These need its lock. */
#ifndef FALLOW_CODE_PAGES_H
#define FALLOW_CODE_PAGES_H

#include "code/space.h"

/* Takes the pages under a new block. Outside mprotect mode, the caller is in a scope. */
int pages_commit(struct fallow_code_space *space, struct span code, struct fallow_error *error);

/* Disposes of what a block has left behind, now that it is part of @hole. */
void pages_release(struct fallow_code_space *space, struct span freed, struct span hole);

/* Copies the pages that are in memory to the same places in a dual area. */
void pages_copy(const struct fallow_code_space *space, const struct area *to);

#endif
