/* SPDX-License-Identifier: MIT */
/* Scopes, in which blobs are reserved, written and published; and the freeing of blobs. */
#ifndef FALLOW_CODE_SCOPE_H
#define FALLOW_CODE_SCOPE_H

#include "code/space.h"

/* Aborts, in the name of @function, unless @scope is open and the calling thread's. */
void scope_require_own(const struct fallow_code_scope *scope, const char *function);

/* Frees all of @space's scopes. Aborts if one is open, unless its thread vanished in a fork. */
void scopes_destroy(struct fallow_code_space *space);

/* Frees a blob that is on no list. It needs the space's lock. */
void space_release(struct block *block);

#endif
