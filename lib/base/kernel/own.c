/* SPDX-License-Identifier: MIT */
/* Once a record has found no room, every address counts as Fallow's. */
#include "base/kernel/own.h"

#include "base/threads/atomic.h"

/* Half are for the cold service's quarantines. */
#define RECORDS_MAX 8192

/* In a record's size. */
#define FOR_GOOD 1U

static struct record {
	char *_Atomic start; /* NULL if it is free */
	_Atomic size_t size;
} records[RECORDS_MAX];

bool own_is_wanted = true;

static _Atomic uint64_t used; /* no later record has ever been taken */
static _Atomic bool has_overflowed;

static void own_record(char *start, size_t size)
{
	for (size_t i = 0; i < RECORDS_MAX; i++) {
		char *none = NULL;

		if (records[i].start ||
		    !atomic_compare_exchange_strong(&records[i].start, &none, start))
			continue;
		records[i].size = size;
		relaxed_raise(&used, i + 1);
		return;
	}
	has_overflowed = true;
}

void own_add(struct span span)
{
	if (own_is_wanted)
		own_record(span.start, span.size & ~(size_t)FOR_GOOD);
}

void own_add_for_good(struct span span)
{
	if (own_is_wanted)
		own_record(span.start, span.size | FOR_GOOD);
}

bool own_remove(struct span span)
{
	for (struct record *record = records; span.start && record < records + used; record++) {
		size_t size = record->start == span.start ? record->size : 0;

		if (size && !(size & FOR_GOOD) &&
		    atomic_compare_exchange_strong(&record->size, &size, 0)) {
			record->start = NULL;
			return true;
		}
	}
	return false;
}

struct span own_first_in(struct span span)
{
	struct span first = { span_end(span), 0 };

	for (const struct record *record = records; record < records + used; record++) {
		const struct span common = span_common(
			span, (struct span){ record->start, record->size & ~(size_t)FOR_GOOD });

		if (common.size && common.start < first.start)
			first = common;
	}
	return has_overflowed ? span : first;
}
