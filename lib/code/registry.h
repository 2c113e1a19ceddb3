/* SPDX-License-Identifier: MIT */
/* The list of all code spaces, which signal handlers search and fork goes through. */
#ifndef FALLOW_CODE_REGISTRY_H
#define FALLOW_CODE_REGISTRY_H

#include <fallow/code.h>

#include "base/threads/fork.h"

extern struct fallow_code_space *_Atomic registry_first;

/* Its lock comes before any space's. It is not taken if forks cannot be followed. */
int registry_lock(struct fallow_error *error);
void registry_unlock(void);

/* The caller holds the lock. */
void registry_add(struct fallow_code_space *space);

/* Returns once no search can still be in @space. */
void registry_remove(struct fallow_code_space *space);

#endif
