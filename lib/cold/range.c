/* SPDX-License-Identifier: MIT */
/* Cold ranges lie in batches, which never move, and are found by a hash table. The host may read it as one is added. */
#include "cold/range.h"

#include <string.h>

#include "base/counters.h"
#include "base/data/table.h"
#include "base/kernel/dispose.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "region/adoption.h"
#include "region/reservation.h"

#define BUCKETS 8192
#define BATCH_RANGES 256
#define BATCHES_MAX 8192

/* A span of more units than this is searched by going through all ranges. */
#define LOOKUPS_MAX 256

struct lock cold_ranges_lock = LOCK_INITIALIZER(RANK_COLD_RANGES);
bool cold_ranges_are_lent;
size_t cold_borrowed_size;

static struct range_index {
	struct cold_range *_Atomic buckets[BUCKETS];
	char *batches[BATCHES_MAX];
	_Atomic size_t count; /* of records, free ones too */
	struct cold_range *free;
} * _Atomic ranges;

bool cold_ranges_try_lock(void)
{
	return cold_ranges_are_lent || lock_try(&cold_ranges_lock);
}

void cold_ranges_unlock(void)
{
	if (!cold_ranges_are_lent)
		lock_release(&cold_ranges_lock);
}

static size_t cold_range_size(void)
{
	return sizeof(struct cold_range) + cluster_count() * sizeof(struct cluster);
}

static struct cold_range *cold_range_at(size_t number)
{
	return (void *)(ranges->batches[number / BATCH_RANGES] +
			number % BATCH_RANGES * cold_range_size());
}

static struct cold_range *_Atomic *cold_range_bucket(const char *unit)
{
	return &ranges->buckets[table_mix((uintptr_t)unit) % BUCKETS];
}

struct cold_range *cold_range_find(const char *address)
{
	const char *const unit = address_down((char *)address, geometry_unit());
	struct cold_range *range = ranges ? *cold_range_bucket(unit) : NULL;

	while (range && range->start != unit)
		range = range->next;
	return range;
}

/* It is kept from core dumps, since a checksum would let a guess at a page be confirmed. */
static void *cold_range_map(size_t size)
{
	struct span mapping = { .size = size };

	if (sys_map(&mapping, SYS_PLACE_ANYWHERE))
		return NULL;
	if (!sys_advise(mapping, MADV_DONTDUMP))
		return mapping.start;
	dispose(mapping);
	return NULL;
}

static struct cold_range *cold_range_take_record(void)
{
	struct cold_range *range = ranges->free;
	const size_t number = ranges->count;
	char **const batch = &ranges->batches[number / BATCH_RANGES];

	if (range) {
		ranges->free = range->next;
		return range;
	}
	if (number / BATCH_RANGES == BATCHES_MAX ||
	    (!*batch && !(*batch = cold_range_map(BATCH_RANGES * cold_range_size()))))
		return NULL;
	cold_range_at(number)->number = number;
	ranges->count++;
	return cold_range_at(number);
}

struct cold_range *cold_range_make(char *unit)
{
	struct cold_range *range = cold_range_find(unit);

	ASSERT(!((uintptr_t)unit % geometry_unit()));
	if (range || !unit)
		return range;
	if (ranges == NULL)
		ranges = cold_range_map(sizeof(*ranges));
	range = ranges != NULL ? cold_range_take_record() : NULL;
	if (!range)
		return NULL;
	range->next = *cold_range_bucket(unit);
	range->start = unit;
	*cold_range_bucket(unit) = range;
	return range;
}

void cold_range_remove(struct cold_range *range)
{
	struct cold_range *_Atomic *link = cold_range_bucket(range->start);
	const size_t number = range->number;

	cold_ranges_assert_locked();
	ASSERT(!range->is_registered && !range->is_withheld && !range->quarantine);
	while (*link != range)
		link = &(*link)->next;
	*link = range->next;
	memset(range, 0, cold_range_size());
	range->number = number;
	range->next = ranges->free;
	ranges->free = range;
}

struct cold_range *cold_range_next(const struct cold_range *range, struct span span)
{
	struct cold_range *next = NULL;

	if (span.size <= LOOKUPS_MAX * geometry_unit()) {
		for (char *at = range ? range->start + geometry_unit() : span.start;
		     !next && at < span_end(span);
		     at = address_down(at, geometry_unit()) + geometry_unit())
			next = cold_range_find(at);
		return next;
	}
	for (size_t number = range ? range->number + 1 : 0; ranges && number < ranges->count;
	     number++) {
		next = cold_range_at(number);
		if (next->start && span_overlaps(cold_range_span(next), span))
			return next;
	}
	return NULL;
}

void cold_range_close_all(void)
{
	struct range_index *const old = atomic_exchange(&ranges, NULL);

	for (size_t i = 0; old && i < BATCHES_MAX && old->batches[i]; i++)
		dispose((struct span){ old->batches[i], BATCH_RANGES * cold_range_size() });
	if (old)
		dispose((struct span){ (char *)old, sizeof(*old) });
}

size_t cold_range_away_size(const struct cold_range *range)
{
	size_t size = 0;

	for_each_cluster_of(cluster, range)
		size += pageset_size(cluster_away(cluster));
	return size;
}

bool cold_range_has_quarantined(const struct cold_range *range)
{
	for_each_cluster_of(cluster, range) {
		if (cluster->quarantined)
			return true;
	}
	return false;
}

bool cold_range_is_pooled(const struct cold_range *range)
{
	return reservation_of(range->start);
}

void cold_range_publish(const struct cold_range *range)
{
	uint32_t slices = 0;

	if (!cold_range_is_pooled(range))
		return;
	for_each_cluster(index) {
		const size_t first = index * ADOPTION_SLICES / cluster_count();
		const size_t count = size_max(ADOPTION_SLICES / cluster_count(), 1);

		if (cluster_away(&range->clusters[index]))
			slices |= ((1U << count) - 1) << first;
	}
	adoption_note_away(range->start, slices);
}

void cluster_forget(struct cluster *cluster, pageset pages)
{
	counter_subtract(COUNTER_COLD_BYTES, pageset_size(cluster->compressed & pages));
	cluster->quarantined = pageset_without(cluster->quarantined, pages);
	cluster->compressed = pageset_without(cluster->compressed, pages);
	if (cluster->stored && !cluster->compressed && !cluster->borrowed) {
		/* Another thread may fork at any step. */
		atomic_signal_fence(memory_order_seq_cst);
		cold_store_remove(cluster->entry);
		cluster->stored = 0;
		cluster->checksum = 0;
	}
}

void cluster_set_borrowed(struct cluster *cluster, pageset pages)
{
	cold_borrowed_size += pageset_size(pages) - pageset_size(cluster->borrowed);
	cluster->borrowed = pages;
	cluster_forget(cluster, 0);
}

size_t cold_range_check(const struct cold_range *range)
{
	size_t stored_size = 0;

	REQUIRE(!range->quarantine_is_registered || range->quarantine);
	for_each_cluster_of(cluster, range) {
		REQUIRE(!(cluster->quarantined & cluster->compressed));
		REQUIRE(!(cluster_away(cluster) & cluster->discarding));
		REQUIRE(!cluster_away(cluster) || (range->is_registered && range->is_withheld));
		REQUIRE(!pageset_without(cluster->quarantined,
					 range->quarantine ? cluster->taken : 0));
		REQUIRE(!pageset_without(cluster_away(cluster), cluster->registered));
		REQUIRE(!cluster->registered || range->is_registered);
		REQUIRE(!(cluster->borrowed & cluster->compressed));
		REQUIRE(!pageset_without(cluster->compressed | cluster->borrowed, cluster->stored));
		REQUIRE(!cluster->stored == !(cluster->compressed | cluster->borrowed));
		REQUIRE(!cluster->advised || range->is_withheld);
		stored_size += cluster->stored ? cluster->entry.size : 0;
	}
	return stored_size;
}
