/* SPDX-License-Identifier: MIT */
/* What the users of a scope share. */
#ifndef FALLOW_CODE_SCOPE_H
#define FALLOW_CODE_SCOPE_H

#include "code/space.h"

/* Aborts, in the name of @function, unless @scope is open and the calling thread's. */
void scope_require_own(const struct fallow_code_scope *scope, const char *function);

/* Aborts if one is open, unless a fork has left its thread behind. */
void scopes_destroy(struct fallow_code_space *space);

#endif
