/* SPDX-License-Identifier: MIT */
/* Hash tables with linear probing, kept at most half full. */
#include "base/data/table.h"

#include <stdlib.h>

#include "base/kernel/inject.h"
#include "base/message.h"
#include "base/threads/role.h"

#define CAPACITY_MIN 16
#define CAPACITY_KEPT 1024

static size_t table_home(const struct table *table, uintptr_t key)
{
	return table_mix(key) & (table->capacity - 1);
}

static struct table_entry *table_probe(const struct table *table, uintptr_t key)
{
	size_t index = table_home(table, key);

	while (table->entries[index].key && table->entries[index].key != key)
		index = (index + 1) & (table->capacity - 1);
	return &table->entries[index];
}

struct table_entry *table_find(const struct table *table, uintptr_t key)
{
	struct table_entry *entry = table->count ? table_probe(table, key) : NULL;

	return entry && entry->key ? entry : NULL;
}

static bool table_grow(struct table *table)
{
	struct table grown = { NULL, table->count, size_max(2 * table->capacity, CAPACITY_MIN) };

	role_is_bookkeeping = true;
	if (!inject_failure(INJECT_MALLOC))
		grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
	role_is_bookkeeping = false;
	if (!grown.entries)
		return false;
	table_for_each(entry, table)
		*table_probe(&grown, entry->key) = *entry;
	free(table->entries);
	*table = grown;
	return true;
}

struct table_entry *table_add(struct table *table, uintptr_t key)
{
	struct table_entry *entry = table_find(table, key);

	ASSERT(key);
	if (entry)
		return entry;
	if (2 * table->count >= table->capacity && !table_grow(table))
		return NULL;
	entry = table_probe(table, key);
	*entry = (struct table_entry){ key, 0 };
	table->count++;
	return entry;
}

/* Later entries of the cluster move back, so that no probe meets a gap before its key. */
void table_remove(struct table *table, struct table_entry *entry)
{
	const size_t mask = table->capacity - 1;
	size_t gap = (size_t)(entry - table->entries);

	ASSERT(gap < table->capacity && entry->key && table->count);
	for (size_t next = (gap + 1) & mask; table->entries[next].key; next = (next + 1) & mask) {
		size_t home = table_home(table, table->entries[next].key);

		if (((next - home) & mask) >= ((next - gap) & mask)) {
			table->entries[gap] = table->entries[next];
			gap = next;
		}
	}
	table->entries[gap].key = 0;
	if (!--table->count && table->capacity > CAPACITY_KEPT)
		table_free(table);
}

void table_filter(struct table *table, bool (*keep)(struct table_entry *entry, void *data),
		  void *data)
{
	for (size_t index = 0; index < table->capacity;) {
		struct table_entry *entry = &table->entries[index];

		if (!entry->key || keep(entry, data))
			index++;
		else
			table_remove(table, entry);
	}
}

struct table_entry *table_next(const struct table *table, size_t index)
{
	for (; index < table->capacity; index++) {
		if (table->entries[index].key)
			return &table->entries[index];
	}
	return NULL;
}

void table_free(struct table *table)
{
	free(table->entries);
	*table = (struct table){ 0 };
}
