/* SPDX-License-Identifier: MIT */
/* Parcels lie in an array for each reservation, and one that has not been made is all zeros. */
#include "cold/parcel.h"

#include <string.h>

#include "base/counters.h"
#include "base/kernel/dispose.h"
#include "base/message.h"
#include "cold/secrecy.h"
#include "region/adoption.h"
#include "region/reservation.h"

struct lock parcels_lock;
static struct span arrays[RESERVATIONS_MAX];

static size_t parcel_size(void)
{
	return sizeof(struct parcel) + chunk_count() * sizeof(struct chunk);
}

static size_t parcel_offset(const struct reservation *reservation, const char *address)
{
	return (size_t)(address - reservation->base) / geometry_unit() * parcel_size();
}

static struct parcel *parcel_in(struct span array, size_t offset)
{
	struct parcel *parcel;

	if (offset + parcel_size() > array.size)
		return NULL;
	parcel = (struct parcel *)(void *)(array.start + offset);
	return parcel->start ? parcel : NULL;
}

struct parcel *parcel_find(const char *address)
{
	const struct reservation *reservation = reservation_of(address);

	if (!reservation)
		return NULL;
	return parcel_in(arrays[reservation - reservations], parcel_offset(reservation, address));
}

struct parcel *parcel_make(char *address)
{
	const struct reservation *reservation = reservation_of(address);
	const size_t offset = parcel_offset(reservation, address);
	struct span *array = &arrays[reservation - reservations];
	struct parcel *parcel;

	ASSERT(parcels_are_locked());
	/* A checksum would let a guess at a page be confirmed. */
	if (secrecy_grow(array, offset + parcel_size()))
		return NULL;
	parcel = (struct parcel *)(void *)(array->start + offset);
	parcel->start = address_down(address, geometry_unit());
	return parcel;
}

struct parcel *parcel_next(const struct parcel *parcel)
{
	const struct reservation *reservation =
		parcel ? reservation_of(parcel->start) : reservations;
	size_t offset = parcel ? parcel_offset(reservation, parcel->start) + parcel_size() : 0;

	for (; reservation < reservations_end(); reservation++, offset = 0) {
		const struct span array = arrays[reservation - reservations];

		for (; offset < array.size; offset += parcel_size()) {
			if (parcel_in(array, offset))
				return parcel_in(array, offset);
		}
	}
	return NULL;
}

void parcels_close(void)
{
	for (size_t i = 0; i < RESERVATIONS_MAX; i++) {
		dispose(arrays[i]);
		arrays[i] = (struct span){ 0 };
	}
}

void parcels_reset_in_child(void)
{
	lock_break(&parcels_lock);
	memset(arrays, 0, sizeof(arrays));
}

size_t parcel_away_size(const struct parcel *parcel)
{
	size_t size = 0;

	for_each_chunk(index)
		size += pageset_size(chunk_away(&parcel->chunks[index]));
	return size;
}

bool parcel_has_any_waiting(const struct parcel *parcel)
{
	for_each_chunk(index) {
		if (parcel->chunks[index].waiting)
			return true;
	}
	return false;
}

void parcel_publish(const struct parcel *parcel)
{
	uint32_t slices = 0;

	for_each_chunk(index) {
		const size_t first = index * ADOPTION_SLICES / chunk_count();
		const size_t count = size_max(ADOPTION_SLICES / chunk_count(), 1);

		if (chunk_away(&parcel->chunks[index]))
			slices |= ((1U << count) - 1) << first;
	}
	adoption_note_away(parcel->start, slices);
}

void chunk_forget(struct chunk *chunk, pageset pages)
{
	counter_subtract(COUNTER_COLD_BYTES, pageset_size(chunk->frozen & pages));
	chunk->waiting = pageset_without(chunk->waiting, pages);
	chunk->frozen = pageset_without(chunk->frozen, pages);
	if (chunk->stored && !chunk->frozen) {
		vault_remove(chunk->deposit);
		chunk->stored = 0;
	}
}
