/* SPDX-License-Identifier: MIT */
/*
 * A table in two parts. All the cells that an entry names are old once it has been through a
 * collection, so a young collection need look only at the entries made or changed since the last.
 */
#ifndef FALLOW_HEAP_CELLS_AGING_H
#define FALLOW_HEAP_CELLS_AGING_H

#include <fallow/heap.h>

#include "base/table.h"

struct aging {
	struct table young;
	struct table old;
};

/* Removes @key, and returns its value; or 0. */
static inline uintptr_t aging_take(struct aging *aging, uintptr_t key)
{
	struct table *table = &aging->young;
	struct table_entry *entry = table_find(table, key);
	uintptr_t value;

	if (!entry && !(entry = table_find(table = &aging->old, key)))
		return 0;
	value = entry->value;
	table_remove(table, entry);
	return value;
}

/* The young entry for @key, with its old value or 0. NULL, and no change, if there is no memory. */
static inline struct table_entry *aging_add(struct aging *aging, uintptr_t key)
{
	struct table_entry *entry = table_add(&aging->young, key);
	struct table_entry *old = entry && !entry->value ? table_find(&aging->old, key) : NULL;

	if (old) {
		entry->value = old->value;
		table_remove(&aging->old, old);
	}
	return entry;
}

/* Like table_filter(), for the entries that a collection of @kind may concern. */
static inline void aging_filter(struct aging *aging, enum fallow_collection kind,
				bool (*keep)(struct table_entry *entry, void *data), void *data)
{
	table_filter(&aging->young, keep, data);
	if (kind != FALLOW_COLLECT_YOUNG)
		table_filter(&aging->old, keep, data);
}

static inline void aging_promote(struct aging *aging)
{
	table_absorb(&aging->old, &aging->young);
}

#endif
