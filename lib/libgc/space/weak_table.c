// SPDX-License-Identifier: MIT
/* A bucket's chain runs from its newest record to its oldest. So the last records can leave without a search. */
#include "libgc/space/weak_table.h"

#include <string.h>

#include "base/kernel/sys.h"
#include "base/message.h"

#define CAPACITY_MIN 64
#define CAPACITY_MAX ((size_t)1 << 31)

/* It shrinks once a whole cycle has used less than this share. */
#define IDLE_SHARE 8

/* Neighbours get neighbouring buckets, as they are often registered in a row. */
static uint32_t *weak_table_bucket(const struct weak_table *table, uintptr_t hidden_key)
{
	const uint64_t page_hash = (hidden_key >> 12) * UINT64_C(0x9e3779b97f4a7c15);

	return &table->buckets[(hidden_key / sizeof(void *) + (page_hash >> 32)) &
			       (table->capacity - 1)];
}

struct weak_table_entry *weak_table_find(const struct weak_table *table, const void *key)
{
	uint32_t number = table->count ? *weak_table_bucket(table, ~(uintptr_t)key) : 0;

	while (number) {
		struct weak_table_entry *entry = weak_table_at(table, number - 1);

		if (weak_table_key(entry) == key)
			return entry->is_in_use ? entry : NULL;
		number = entry->older;
	}
	return NULL;
}

/* The record that lies just past the last becomes the last. */
static struct weak_table_entry *weak_table_enter_next(struct weak_table *table)
{
	struct weak_table_entry *entry = weak_table_at(table, table->count);
	uint32_t *bucket = weak_table_bucket(table, entry->hidden_key);

	entry->older = *bucket;
	*bucket = (uint32_t)++table->count;
	return entry;
}

struct weak_table_entry *weak_table_add(struct weak_table *table, const void *key)
{
	ASSERT(table->count < table->capacity && !weak_table_find(table, key));
	*weak_table_at(table, table->count) = (struct weak_table_entry){ ~(uintptr_t)key, 0, true };
	return weak_table_enter_next(table);
}

/* Drops the records from @first on that are not in use. */
static void weak_table_compact(struct weak_table *table, size_t first)
{
	const size_t count = table->count, old_count = table->old_count;

	if (!first)
		memset(table->buckets, 0, table->capacity * sizeof(*table->buckets));
	for (size_t i = count; first && i-- > first;)
		*weak_table_bucket(table, weak_table_at(table, i)->hidden_key) =
			weak_table_at(table, i)->older;
	table->count = table->old_count = first;
	for (size_t i = first; i < count; i++) {
		if (!weak_table_at(table, i)->is_in_use)
			continue;
		if (i != table->count)
			memcpy(weak_table_at(table, table->count), weak_table_at(table, i),
			       table->record_size);
		weak_table_enter_next(table);
		table->old_count += i < old_count;
	}
}

/* The buckets lie after the records. */
static bool weak_table_resize(struct weak_table *table, size_t capacity)
{
	if (sys_resize(&table->mapping, capacity * (table->record_size + sizeof(*table->buckets))))
		return false;
	table->buckets = (uint32_t *)(table->mapping.start + capacity * table->record_size);
	table->capacity = capacity;
	weak_table_compact(table, 0);
	return true;
}

bool weak_table_reserve(struct weak_table *table)
{
	size_t in_use = 0;

	if (likely(table->count < table->capacity))
		return true;
	weak_table_for_each(entry, table, FALLOW_COLLECT_FULL)
		in_use++;
	if (in_use >= table->capacity / 2 && table->capacity < CAPACITY_MAX &&
	    weak_table_resize(table, size_max(2 * table->capacity, CAPACITY_MIN)))
		return true;
	if (in_use < table->capacity)
		weak_table_compact(table, 0);
	return in_use < table->capacity;
}

void weak_table_promote(struct weak_table *table, enum fallow_collection kind)
{
	const size_t used = size_max(table->count, CAPACITY_MIN);

	if (used < table->capacity / IDLE_SHARE)
		weak_table_resize(table, (size_t)4 << size_log2(used));
	if (table->count)
		weak_table_compact(table, weak_table_first(table, kind));
	table->old_count = table->count;
}

void weak_table_check(const struct weak_table *table)
{
	REQUIRE(table->old_count <= table->count && table->count <= table->capacity);
	weak_table_for_each(entry, table, FALLOW_COLLECT_FULL)
		REQUIRE(weak_table_find(table, weak_table_key(entry)) == entry);
}
