/* SPDX-License-Identifier: MIT */
/*
 * Records that are found by an address, and lie in the order in which they were made. Every cell that a record
 * names is old once it has been through a collection, so a young one need look only at the last records.
 */
#ifndef FALLOW_HEAP_CELLS_ROSTER_H
#define FALLOW_HEAP_CELLS_ROSTER_H

#include <fallow/heap.h>

#include "base/data/span.h"

/* Each record begins with this. */
struct roster_entry {
	uintptr_t hidden_key; /* complemented, in case a stack's neighbours are scanned */
	uint32_t older;	      /* the number of the next in its bucket. They count from 1. */
	bool is_in_use;
};

struct roster {
	size_t record_size;
	struct span mapping; /* not from malloc, in which a thread may have been suspended */
	uint32_t *buckets;
	size_t capacity; /* of both */
	size_t count;
	size_t old_count;
};

#define ROSTER_OF(type)                     \
	{                                   \
		.record_size = sizeof(type) \
	}

static inline char *roster_key(const struct roster_entry *entry)
{
	return (char *)~entry->hidden_key;
}

static inline struct roster_entry *roster_at(const struct roster *roster, size_t index)
{
	return (struct roster_entry *)(roster->mapping.start + index * roster->record_size);
}

/* The index of the first record that a collection of @kind may concern. */
static inline size_t roster_first(const struct roster *roster, enum fallow_collection kind)
{
	return kind == FALLOW_COLLECT_YOUNG ? roster->old_count : 0;
}

/* Those in use, from the newest. */
#define roster_for_each(entry, roster, kind)                                                 \
	for (size_t entry##_end = (roster)->count; entry##_end > roster_first(roster, kind); \
	     entry##_end--)                                                                  \
		for (struct roster_entry *entry = roster_at(roster, entry##_end - 1);        \
		     (entry) && (entry)->is_in_use; (entry) = NULL)

/* The record in use for @key, or NULL. To remove it, clear its flag. */
struct roster_entry *roster_find(const struct roster *roster, const void *key);

/* Makes sure that one more can be added. It may move them all. False if there is no memory. */
bool roster_reserve(struct roster *roster);

/* A young record for @key, of which the rest is the caller's to fill. Any other must have been removed. */
struct roster_entry *roster_add(struct roster *roster, const void *key);

/* Ends a collection: closes the gaps, and makes every record old. */
void roster_promote(struct roster *roster, enum fallow_collection kind);

#endif
