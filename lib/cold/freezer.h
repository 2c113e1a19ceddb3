/* SPDX-License-Identifier: MIT */
/* Turns a chunk's pages into a deposit, and back. */
#ifndef FALLOW_COLD_FREEZER_H
#define FALLOW_COLD_FREEZER_H

#include "cold/parcel.h"

/* Before any page is away. Returns 0 or a negative errno. */
int freezer_open(void);
void freezer_close(void);
void freezer_reset_in_child(void);

/*
 * Freezes the chunk's waiting pages, which are at @shadow. Returns 0; or with nothing changed, -E2BIG if
 * they hardly compress, or -ENOMEM.
 */
int freezer_freeze(struct chunk *chunk, const char *shadow);

/* Its stored pages, packed together, until the next call here. It aborts if they have been lost. */
char *freezer_unpack(const struct chunk *chunk, enum vault_access access);

/* Moves its deposit, if that keeps a mostly dead segment in the vault. */
void freezer_tidy(struct chunk *chunk);

#endif
