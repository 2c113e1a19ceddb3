/* SPDX-License-Identifier: MIT */
/* Hash tables from nonzero words to words, on the C library's malloc. All zeros is an empty one. */
#ifndef FALLOW_BASE_DATA_TABLE_H
#define FALLOW_BASE_DATA_TABLE_H

#include <stdbool.h>

#include "base/compiler.h"

struct table_entry {
	uintptr_t key; /* 0 in an unused entry */
	uintptr_t value;
};

struct table {
	struct table_entry *entries;
	size_t count;
	size_t capacity;
};

#define table_for_each(entry, table)                                  \
	for (struct table_entry *entry = table_next(table, 0); entry; \
	     (entry) = table_next(table, (size_t)((entry) - (table)->entries) + 1))

static inline uint64_t table_mix(uint64_t word)
{
	word = (word ^ word >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	word = (word ^ word >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
	return word ^ word >> 32;
}

struct table_entry *table_find(const struct table *table, uintptr_t key);

/* Finds @key, or adds it with the value 0. NULL if there is no memory. */
struct table_entry *table_add(struct table *table, uintptr_t key);
void table_remove(struct table *table, struct table_entry *entry);

/* Removes the entries that @keep refuses. @keep may be called twice for an entry that stays. */
void table_filter(struct table *table, bool (*keep)(struct table_entry *entry, void *data),
		  void *data);

/* The first entry in use from @index on, or NULL. */
struct table_entry *table_next(const struct table *table, size_t index);
void table_free(struct table *table);

#endif
