// SPDX-License-Identifier: MIT
/* A bucket's chain runs from its newest record to its oldest. So the last records can leave without a search. */
#include "heap/cells/roster.h"

#include <string.h>

#include "base/kernel/sys.h"

#define CAPACITY_MIN 64
#define CAPACITY_MAX ((size_t)1 << 31)

/* It shrinks once a whole cycle has used less than this share. */
#define IDLE_SHARE 8

/* Neighbours get neighbouring buckets, as they are often registered in a row. */
static uint32_t *roster_bucket(const struct roster *roster, uintptr_t hidden_key)
{
	const uint64_t page_hash = (hidden_key >> 12) * UINT64_C(0x9e3779b97f4a7c15);

	return &roster->buckets[(hidden_key / sizeof(void *) + (page_hash >> 32)) &
				(roster->capacity - 1)];
}

struct roster_entry *roster_find(const struct roster *roster, const void *key)
{
	uint32_t number = roster->count ? *roster_bucket(roster, ~(uintptr_t)key) : 0;

	while (number) {
		struct roster_entry *entry = roster_at(roster, number - 1);

		if (roster_key(entry) == key)
			return entry->is_in_use ? entry : NULL;
		number = entry->older;
	}
	return NULL;
}

/* The record that lies just past the last becomes the last. */
static struct roster_entry *roster_enter_next(struct roster *roster)
{
	struct roster_entry *entry = roster_at(roster, roster->count);
	uint32_t *bucket = roster_bucket(roster, entry->hidden_key);

	entry->older = *bucket;
	*bucket = (uint32_t)++roster->count;
	return entry;
}

struct roster_entry *roster_add(struct roster *roster, const void *key)
{
	*roster_at(roster, roster->count) = (struct roster_entry){ ~(uintptr_t)key, 0, true };
	return roster_enter_next(roster);
}

/* Drops the records from @first on that are not in use. */
static void roster_compact(struct roster *roster, size_t first)
{
	const size_t count = roster->count, old_count = roster->old_count;

	if (!first)
		memset(roster->buckets, 0, roster->capacity * sizeof(*roster->buckets));
	for (size_t i = count; first && i-- > first;)
		*roster_bucket(roster, roster_at(roster, i)->hidden_key) =
			roster_at(roster, i)->older;
	roster->count = roster->old_count = first;
	for (size_t i = first; i < count; i++) {
		if (!roster_at(roster, i)->is_in_use)
			continue;
		if (i != roster->count)
			memcpy(roster_at(roster, roster->count), roster_at(roster, i),
			       roster->record_size);
		roster_enter_next(roster);
		roster->old_count += i < old_count;
	}
}

/* The buckets lie after the records. */
static bool roster_resize(struct roster *roster, size_t capacity)
{
	if (sys_resize(&roster->mapping,
		       capacity * (roster->record_size + sizeof(*roster->buckets))))
		return false;
	roster->buckets = (uint32_t *)(roster->mapping.start + capacity * roster->record_size);
	roster->capacity = capacity;
	roster_compact(roster, 0);
	return true;
}

bool roster_reserve(struct roster *roster)
{
	size_t in_use = 0;

	if (likely(roster->count < roster->capacity))
		return true;
	roster_for_each(entry, roster, FALLOW_COLLECT_FULL)
		in_use++;
	if (in_use >= roster->capacity / 2 && roster->capacity < CAPACITY_MAX &&
	    roster_resize(roster, size_max(2 * roster->capacity, CAPACITY_MIN)))
		return true;
	if (in_use < roster->capacity)
		roster_compact(roster, 0);
	return in_use < roster->capacity;
}

void roster_promote(struct roster *roster, enum fallow_collection kind)
{
	const size_t used = size_max(roster->count, CAPACITY_MIN);

	if (used < roster->capacity / IDLE_SHARE)
		roster_resize(roster, (size_t)4 << size_log2(used));
	if (roster->count)
		roster_compact(roster, roster_first(roster, kind));
	roster->old_count = roster->count;
}
