/* SPDX-License-Identifier: MIT */
/* Places reservations, and maps them and their tables as they grow. */
#include "region/reservation.h"

#include "base/kernel/own.h"
#include "base/kernel/sys.h"

#define CAPACITY_WANTED (1024 * GIB)
#define CAPACITY_MIN (128 * geometry_unit())
#define PLACES_TO_TRY 4

/* Each copy of the library that was ever loaded may have left blocks behind in such a place. */
#define SMALLEST_PLACES_TO_TRY 4096

/* The tables lie below the base, and together take less than this share of the capacity. */
#define TABLES_SHARE 16

/* This many units have their descriptors on small pages. Past them a huge page costs little. */
#define SMALL_TABLE_UNITS 16

struct reservation reservations[RESERVATIONS_MAX];
_Atomic size_t reservation_count;
bool reservation_is_unlimited;

/* Bytes of @table that describe @size bytes of the reservation. */
static size_t reservation_table_size(enum reservation_table table, size_t size)
{
	if (table == RESERVATION_DESCRIPTORS)
		return region_descriptor_room(size);
	if (table == RESERVATION_COMPACT)
		return size / COMPACT_STRIDE * sizeof(struct compact_descriptor);
	if (table == RESERVATION_MAP)
		return size / REGION_GRAIN * sizeof(struct map_entry);
	return size / geometry_unit() * sizeof(struct unit);
}

/* A heap that grows on huge pages would take most of its remaining faults in its descriptors. */
static void reservation_advise_descriptors(struct span table, bool is_dense)
{
	const struct span unit = span_inside(table, geometry_unit());

	if (is_dense && unit.size == geometry_unit() && !sys_advise(unit, MADV_HUGEPAGE))
		*(volatile char *)unit.start = 0;
	/* Or khugepaged would fill in the parts that have been given back. */
	sys_advise(table, MADV_NOHUGEPAGE);
}

static int reservation_map_table(struct reservation *reservation, enum reservation_table table,
				 size_t size, bool is_dense)
{
	struct span *mapped = &reservation->tables[table];
	const bool in_units =
		table == RESERVATION_DESCRIPTORS && size > SMALL_TABLE_UNITS * geometry_unit();
	char *const end = mapped->start + reservation_table_size(table, size);
	struct span more = span_between(
		span_end(*mapped), address_up(end, in_units ? geometry_unit() : geometry_page()));
	int error;

	if (!more.size)
		return 0;
	error = sys_map(&more, SYS_PLACE_VACANT);
	if (error)
		return error;
	target_bind(reservation->zone->target, more);
	if (table == RESERVATION_DESCRIPTORS)
		reservation_advise_descriptors(more, is_dense);
	mapped->size += more.size;
	return 0;
}

int reservation_extend(struct reservation *reservation, size_t size, bool is_dense)
{
	const struct span old = reservation_span(reservation);
	const bool is_small = old.size + size <= size_max(RESERVATION_SMALL_MAX, geometry_unit());
	const size_t step = !old.size && reservation_is_unlimited ? RESERVATION_FIRST_STEP :
								    RESERVATION_TAIL_STEP;
	const size_t tail = is_small ? geometry_unit() - step : 0;
	struct span mapping = { span_end(old), size - tail };
	int error = sys_map(&mapping, SYS_PLACE_VACANT);

	lock_assert_held(&pool.lock);
	ASSERT(size && size % geometry_unit() == 0 && old.size + size <= reservation->capacity);
	ASSERT(!reservation->unmapped_tail && !reservation->retired);
	for (enum reservation_table table = 0; !error && table < RESERVATION_TABLE_COUNT; table++) {
		error = reservation_map_table(reservation, table, old.size + size, is_dense);
		if (error)
			sys_unmap(mapping);
	}
	if (error)
		return error;
	reservation->unmapped_tail = tail;
	atomic_store_explicit(&reservation->size, old.size + size, memory_order_release);
	return 0;
}

/* Lays out a reservation at @base, unless that place is visibly taken. Maps its first page. */
static int reservation_place(struct reservation *reservation, uintptr_t base, size_t capacity)
{
	struct span whole = { (char *)base - capacity / TABLES_SHARE,
			      capacity + capacity / TABLES_SHARE };
	struct span first_page = { whole.start, geometry_page() };
	char *next_table = whole.start;
	int error;

	reservation_for_each(other) {
		char *start = other->tables[0].start;

		if (span_overlaps(whole, span_between(start, other->base + other->capacity)))
			return -EEXIST;
	}
	error = sys_map(&first_page, SYS_PLACE_OFFERED);
	if (error)
		return error;

	*reservation = (struct reservation){ .base = (char *)base, .capacity = capacity };
	for (enum reservation_table table = 0; table < RESERVATION_TABLE_COUNT; table++) {
		size_t small = reservation_table_size(table, SMALL_TABLE_UNITS * geometry_unit());

		if (table == RESERVATION_DESCRIPTORS)
			next_table = address_up(next_table + small, geometry_unit()) - small;
		reservation->tables[table].start = next_table;
		next_table += align_up(reservation_table_size(table, capacity), geometry_page());
	}
	reservation->tables[0].size = first_page.size;
	return 0;
}

/* Maps the first @size bytes, which shows whether the place is really vacant, and publishes it. */
static int reservation_begin(struct reservation *reservation, struct zone *zone, size_t size)
{
	const struct span whole = span_between(reservation->tables[0].start,
					       reservation->base + reservation->capacity);
	int error;

	reservation->zone = zone;
	own_add(whole);
	target_bind(zone->target, reservation->tables[0]);
	/* It is read before it is written, which would take two faults. */
	*(volatile char *)reservation->tables[0].start = 0;
	error = reservation_extend(reservation, size, false);
	if (!error)
		own_add_for_good(whole);
	own_remove(whole);
	if (!error) {
		zone->newest = reservation;
		atomic_fetch_add_explicit(&reservation_count, 1, memory_order_release);
	}
	for (enum reservation_table table = 0; error && table < RESERVATION_TABLE_COUNT; table++) {
		if (reservation->tables[table].size)
			sys_unmap(reservation->tables[table]);
	}
	return error;
}

/*
 * The kernel hands out addresses downwards from where it put this library, so the places tried
 * are well below that, and as random. Where there is no room below, as under Valgrind, try above.
 */
int reservation_create(struct zone *zone, size_t size)
{
	struct reservation *const reservation = reservations_end();
	const uintptr_t libraries = align_down((uintptr_t)reservations, geometry_unit());
	size_t capacity = size_max(CAPACITY_WANTED, (size_t)2 << size_log2(size));
	int error = -EEXIST;

	if (reservation_count == RESERVATIONS_MAX)
		return -ENOMEM;
	for (; capacity >= size_max(size, CAPACITY_MIN); capacity /= 4) {
		const bool is_last = capacity / 4 < size_max(size, CAPACITY_MIN);
		const size_t tries = is_last ? SMALLEST_PLACES_TO_TRY : PLACES_TO_TRY;

		for (size_t try = 1; try <= tries + reservation_count; try++) {
			size_t distance = 2 * capacity * try;
			bool below = libraries > distance + capacity;

			error = reservation_place(
				reservation, below ? libraries - distance : libraries + distance,
				capacity);
			if (!error)
				error = reservation_begin(reservation, zone, size);
			if (error != -EEXIST)
				return error;
		}
	}
	return error;
}

struct region *reservation_make_descriptor(const struct reservation *reservation, struct span span)
{
	const struct region *compact = &reservation_compact(reservation, span.start)->region;
	const bool is_compact = span.size >= COMPACT_STRIDE &&
				(!compact->span.start ||
				 reservation_region(reservation, compact->span.start) != compact);

	lock_assert_held(&pool.lock);
	ASSERT(reservation_entry(reservation, span.start)->tag == REGION_TAG_NONE);
	reservation_entry(reservation, span.start)->back = is_compact ? MAP_COMPACT : 0;
	return reservation_region(reservation, span.start);
}

static struct span reservation_table_span(const struct reservation *reservation,
					  enum reservation_table table, struct span span)
{
	size_t offset = (size_t)(span.start - reservation->base);

	return (struct span){ reservation->tables[table].start +
				      reservation_table_size(table, offset),
			      reservation_table_size(table, span.size) };
}

struct span reservation_descriptors_of(struct span span)
{
	return reservation_table_span(reservation_of(span.start), RESERVATION_DESCRIPTORS, span);
}

static void reservation_return_table_pages(struct span pages)
{
	if (!pages.size)
		return;
	/* This splits a huge page: see reclaim_split_huge_pages(). */
	sys_advise((struct span){ pages.start, geometry_page() }, MADV_COLD);
	sys_advise(pages, MADV_DONTNEED);
}

void reservation_return_tables(struct span free, struct span piece)
{
	struct reservation *reservation = reservation_of(free.start);
	/* A free extent is described at its first and last grains. */
	struct span inside =
		span_inside(span_between(free.start + REGION_GRAIN, span_end(free) - REGION_GRAIN),
			    COMPACT_STRIDE);

	lock_assert_held(&pool.lock);
	ASSERT(span_common(free, piece).size == piece.size);
	for (enum reservation_table table = RESERVATION_MAP; table <= RESERVATION_DESCRIPTORS;
	     table++) {
		struct span spare = reservation_table_span(reservation, table, inside);
		struct span near = span_around(reservation_table_span(reservation, table, piece),
					       geometry_unit());

		reservation_return_table_pages(span_common(span_inside(spare, geometry_page()),
							   span_widen(near, geometry_page())));
	}
	/* The last huge page of descriptors may reach past all that there is to describe. */
	if (span_end(free) == span_end(reservation_span(reservation)))
		reservation_return_table_pages(span_between(
			address_up(span_end(reservation_descriptors_of(free)), geometry_page()),
			span_end(reservation->tables[RESERVATION_DESCRIPTORS])));
}
