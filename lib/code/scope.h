/* SPDX-License-Identifier: MIT */
/* Scopes, in which blobs are reserved, written and published; and the freeing of blobs. */
#ifndef FALLOW_CODE_SCOPE_H
#define FALLOW_CODE_SCOPE_H

#include "code/space.h"

/* Aborts, in the name of @function, unless @scope is open and the calling thread's. */
void scope_require_own(const struct fallow_code_scope *scope, const char *function);

/* Frees all of @space's scopes. Aborts if one is open, unless its thread vanished in a fork. */
void scopes_destroy(struct fallow_code_space *space);

/* The public calls of these names, which lib/heap defines so that a full space can cause a collection. */
struct fallow_code *scope_reserve(struct fallow_code_scope *scope, size_t size, const char *name,
				  struct fallow_error *error);
struct fallow_code *scope_install(struct fallow_code_space *space, const void *bytes, size_t size,
				  const char *name, struct fallow_error *error);

/* Frees a blob that is on no list. It needs the space's lock. */
void scope_free_blob(struct blob *blob);

#endif
