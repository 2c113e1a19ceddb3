/* SPDX-License-Identifier: MIT */
/* Cold ranges lie in an array for each reservation. One that has not been made is all zeros. */
#include "cold/range.h"

#include <string.h>

#include "base/counters.h"
#include "base/kernel/dispose.h"
#include "base/message.h"
#include "cold/conceal.h"
#include "region/adoption.h"
#include "region/reservation.h"

struct lock cold_ranges_lock = LOCK_INITIALIZER(RANK_COLD_RANGES);
static struct span arrays[RESERVATIONS_MAX];

static size_t cold_range_size(void)
{
	return sizeof(struct cold_range) + cluster_count() * sizeof(struct cluster);
}

static size_t cold_range_offset(const struct reservation *reservation, const char *address)
{
	return (size_t)(address - reservation->base) / geometry_unit() * cold_range_size();
}

static struct cold_range *cold_range_at(const struct reservation *reservation, const char *address)
{
	return (void *)(arrays[reservation - reservations].start +
			cold_range_offset(reservation, address));
}

struct cold_range *cold_range_find(const char *address)
{
	const struct reservation *reservation = reservation_of(address);

	if (!reservation || cold_range_offset(reservation, address) + cold_range_size() >
				    arrays[reservation - reservations].size)
		return NULL;
	return cold_range_at(reservation, address)->start ? cold_range_at(reservation, address) :
							    NULL;
}

struct cold_range *cold_range_make(char *unit)
{
	const struct reservation *reservation = reservation_of(unit);

	lock_assert_held(&cold_ranges_lock);
	ASSERT(!((uintptr_t)unit % geometry_unit()));
	/* The array is concealed, since a checksum would let a guess at a page be confirmed. */
	if (conceal_grow(&arrays[reservation - reservations],
			 cold_range_offset(reservation, unit) + cold_range_size()))
		return NULL;
	cold_range_at(reservation, unit)->start = unit;
	return cold_range_at(reservation, unit);
}

struct cold_range *cold_range_next(const struct cold_range *range, struct span span)
{
	const struct reservation *reservation = range ? reservation_of(range->start) : reservations;

	for (; reservation < reservations_end(); reservation++, range = NULL) {
		const size_t size = arrays[reservation - reservations].size / cold_range_size() *
				    geometry_unit();
		const struct span part =
			span_common(span, (struct span){ reservation->base, size });

		for (const char *unit = range ? range->start + geometry_unit() :
						address_down(part.start, geometry_unit());
		     part.size && unit < span_end(part); unit += geometry_unit()) {
			if (cold_range_at(reservation, unit)->start)
				return cold_range_at(reservation, unit);
		}
	}
	return NULL;
}

void cold_range_close_all(void)
{
	for (size_t i = 0; i < RESERVATIONS_MAX; i++) {
		dispose(arrays[i]);
		arrays[i] = (struct span){ 0 };
	}
}

void cold_range_reset_in_child(void)
{
	lock_break(&cold_ranges_lock);
	memset(arrays, 0, sizeof(arrays));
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

void cold_range_publish(const struct cold_range *range)
{
	uint32_t slices = 0;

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
	if (cluster->stored && !cluster->compressed) {
		cold_store_remove(cluster->entry);
		cluster->stored = 0;
	}
}

size_t cold_range_check(const struct cold_range *range)
{
	size_t stored_size = 0;

	REQUIRE(!range->is_partial || range->is_registered);
	REQUIRE(!range->quarantine_is_registered || range->quarantine);
	for_each_cluster_of(cluster, range) {
		REQUIRE(!(cluster->quarantined & cluster->compressed));
		REQUIRE(!(cluster_away(cluster) & cluster->discarding));
		REQUIRE(!cluster_away(cluster) || (range->is_registered && range->is_withheld));
		REQUIRE(!pageset_without(cluster->quarantined,
					 range->quarantine ? cluster->taken : 0));
		REQUIRE(!pageset_without(cluster->compressed, cluster->stored));
		REQUIRE(!cluster->stored == !cluster->compressed);
		REQUIRE(!cluster->advised || range->is_withheld);
		stored_size += cluster->stored ? cluster->entry.size : 0;
	}
	return stored_size;
}
