/* SPDX-License-Identifier: MIT */
/*
 * The compressed store: compressed clusters, laid end to end in segments. A full segment goes on to
 * the spill file if there is one, and stays in memory unless that has succeeded. Private entries (see advice.h)
 * have segments of their own, which no child keeps.
 */
#ifndef FALLOW_COLD_STORE_H
#define FALLOW_COLD_STORE_H

#include "base/data/span.h"

struct cold_store_entry {
	uint32_t segment;
	uint32_t offset;
	uint32_t size;
};

enum cold_store_access {
	COLD_STORE_RANDOM,
	COLD_STORE_IN_ORDER, /* so its segment's later entries are likely to be next */
};

/* @bytes are at most two clusters. False if there is no memory. */
bool cold_store_add(struct span bytes, bool is_private, struct cold_store_entry *entry);
void cold_store_remove(struct cold_store_entry entry);
bool cold_store_is_private(struct cold_store_entry entry);

/* *@bytes last until the next call here. Returns 0 or a negative errno. */
int cold_store_read(struct cold_store_entry entry, enum cold_store_access access,
		    struct span *bytes);

/* Whether so much of its segment is dead that the entry should be added again and removed. */
bool cold_store_is_fragmented(struct cold_store_entry entry);

/* Gets on with spilling, without waiting for the disk. Returns whether there is more to do soon. */
bool cold_store_step(void);

/* Waits for any write that is under way. */
void cold_store_finish_write(void);

/* Around a fork, and in its child: lets children have the store, or stops that again. False if it fails. */
bool cold_store_begin_fork(void);
bool cold_store_end_fork(void);

/* In that child. The entries that are claimed between the first and the last are kept, and no others. */
void cold_store_begin_inheriting(void);
void cold_store_claim(struct cold_store_entry entry);
void cold_store_end_inheriting(void);

/* The store must be empty. */
void cold_store_close(void);
void cold_store_reset_in_child(void);

/* Checks the spill file too. Returns the total size of the entries. */
size_t cold_store_check(void);

#endif
