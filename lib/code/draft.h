/* SPDX-License-Identifier: MIT */
/* Drafts: the buffers in which a scope's new blobs are written in mprotect mode, until it ends. */
#ifndef FALLOW_CODE_DRAFT_H
#define FALLOW_CODE_DRAFT_H

#include "code/space.h"

/* A draft, full of traps, for a blob at @target among published code. NULL if there is no memory. */
char *draft_add_change(struct fallow_code_scope *scope, struct span target);

/* Undoes the last draft_add_change(). */
void draft_drop_change(struct fallow_code_scope *scope);

/* Where the byte for @address is in the scope's drafts, or NULL. */
char *draft_find(const struct fallow_code_scope *scope, const char *address);

/* The rest need the space's lock. */

/* Reserves a blob on pages that only this scope uses, and commits them. */
struct blob *draft_reserve(struct fallow_code_scope *scope, size_t size,
			   struct fallow_error *error);

/* Copies the drafts to their places. */
int drafts_apply(const struct fallow_code_scope *scope);

/* Frees the drafts, and the pages that they have not used. */
void drafts_clear(struct fallow_code_scope *scope);

#endif
