/* SPDX-License-Identifier: MIT */
/* Drafts: where a scope's new blocks wait in mprotect mode. */
#ifndef FALLOW_CODE_DRAFT_H
#define FALLOW_CODE_DRAFT_H

#include "code/space.h"

/* Traps that stand for a block at @target, on pages that hold published code. NULL if there is no memory. */
char *draft_add_change(struct fallow_code_scope *scope, struct span target);

/* Undoes the last draft_add_change(). */
void draft_drop_change(struct fallow_code_scope *scope);

/* Where the bytes of one of the scope's blocks wait, or NULL. */
char *draft_find(const struct fallow_code_scope *scope, const char *address);

/* The rest need the space's lock. */

/* A block on pages that only this scope has, with its pages committed. */
struct block *draft_reserve(struct fallow_code_scope *scope, size_t size,
			    struct fallow_error *error);

/* Copies the drafts to their places. */
int drafts_apply(const struct fallow_code_scope *scope);

/* Frees them, and the pages that they have not used. */
void drafts_clear(struct fallow_code_scope *scope);

#endif
