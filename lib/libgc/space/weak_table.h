/* SPDX-License-Identifier: MIT */
/*
 * A table of records that are found by an address, and keep no cell alive. They lie in the order in which they were
 * made. A record that has been through a collection names only old cells, so a young collection passes over it.
 */
#ifndef FALLOW_LIBGC_SPACE_WEAK_TABLE_H
#define FALLOW_LIBGC_SPACE_WEAK_TABLE_H

#include <fallow/heap.h>

#include "base/data/span.h"

/* Each record begins with this. */
struct weak_table_entry {
	uintptr_t hidden_key; /* complemented, in case a stack's neighbours are scanned */
	uint32_t older;	      /* the number of the next in its bucket. They count from 1. */
	bool is_in_use;
};

struct weak_table {
	size_t record_size;
	struct span mapping; /* not from malloc, in which a thread may have been suspended */
	uint32_t *buckets;
	size_t capacity; /* of the records, and of the buckets */
	size_t count;
	size_t old_count;
};

static inline char *weak_table_key(const struct weak_table_entry *entry)
{
	return (char *)~entry->hidden_key;
}

static inline struct weak_table_entry *weak_table_at(const struct weak_table *table, size_t index)
{
	return (struct weak_table_entry *)(table->mapping.start + index * table->record_size);
}

/* The index of the first record that a collection of @kind may concern. */
static inline size_t weak_table_first(const struct weak_table *table, enum fallow_collection kind)
{
	return kind == FALLOW_COLLECT_YOUNG ? table->old_count : 0;
}

/* The records in use, from the newest. */
#define weak_table_for_each(entry, table, kind)                                                \
	for (size_t entry##_end = (table)->count; entry##_end > weak_table_first(table, kind); \
	     entry##_end--)                                                                    \
		for (struct weak_table_entry *entry = weak_table_at(table, entry##_end - 1);   \
		     (entry) && (entry)->is_in_use; (entry) = NULL)

/* The record in use for @key, or NULL. To remove it, clear its flag. */
struct weak_table_entry *weak_table_find(const struct weak_table *table, const void *key);

/* Makes sure that one more can be added. It may move all the records. False if there is no memory. */
bool weak_table_reserve(struct weak_table *table);

/* A young record for @key, of which the rest is the caller's to fill. Any other must have been removed. */
struct weak_table_entry *weak_table_add(struct weak_table *table, const void *key);

/* Ends a collection: closes the gaps, and makes every record old. */
void weak_table_promote(struct weak_table *table, enum fallow_collection kind);

void weak_table_check(const struct weak_table *table);

#endif
