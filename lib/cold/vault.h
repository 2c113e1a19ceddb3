/* SPDX-License-Identifier: MIT */
/*
 * The vault: compressed chunks, laid end to end in segments. A full segment goes on to the spill file if
 * there is one, and stays in memory unless that has succeeded.
 */
#ifndef FALLOW_COLD_VAULT_H
#define FALLOW_COLD_VAULT_H

#include "base/data/span.h"

struct deposit {
	uint32_t segment;
	uint32_t offset;
	uint32_t size;
};

enum vault_access {
	VAULT_STRAY,
	VAULT_IN_ORDER, /* so its segment's later deposits are likely to be next */
};

/* @bytes are at most a chunk. False if there is no memory. */
bool vault_add(struct span bytes, struct deposit *deposit);
void vault_remove(struct deposit deposit);

/* *@bytes last until the next call here. Returns 0 or a negative errno. */
int vault_read(struct deposit deposit, enum vault_access access, struct span *bytes);

/* Whether so much of its segment is dead that it should be added again and removed. */
bool vault_is_stranded(struct deposit deposit);

/* Gets on with spilling, without waiting for the disk. Returns whether there is more to do soon. */
bool vault_step(void);

/* Nothing may be left in it. */
void vault_close(void);
void vault_reset_in_child(void);

#endif
