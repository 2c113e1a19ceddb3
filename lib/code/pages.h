/* SPDX-License-Identifier: MIT */
/* Commits and frees a code space's pages, and fills free parts with traps. These need its lock. */
#ifndef FALLOW_CODE_PAGES_H
#define FALLOW_CODE_PAGES_H

#include "code/space.h"

/* Commits the pages under a new blob. In key mode the caller must be in a scope. */
int pages_commit(struct fallow_code_space *space, struct span code, struct fallow_error *error);

/* Wipes @freed, which is now part of @hole, and frees the pages that it leaves empty. */
void pages_release(struct fallow_code_space *space, struct span freed, struct span hole);

/* Copies the pages that are in memory to the same places in a dual area. */
void pages_copy(const struct fallow_code_space *space, const struct area *to);

bool pages_is_present(const struct fallow_code_space *space, const char *page);

#endif
