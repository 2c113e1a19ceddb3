/* SPDX-License-Identifier: MIT */
/* Places reservations, and maps them and their tables as they grow. */
#include "region/reservation.h"

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "region/unit.h"
#include "region/zone.h"

#define CAPACITY_WANTED (1024 * GIB)
#define CAPACITY_MIN (128 * geometry_unit())
#define PLACES_TO_TRY 4

/* Each copy of the library that was ever loaded may have left blocks behind in one. */
#define SMALLEST_PLACES_TO_TRY 4096

/* The tables lie below the base, and together take less than this share of the capacity. */
#define TABLES_SHARE 16

/* The notes on this many units are on small pages. Past them, one huge page is a small share. */
#define SMALL_NOTES_UNITS 16

/* As much as the C library adds to its heap. */
#define TAIL_STEP (128 * KIB)

struct reservation reservations[RESERVATIONS_MAX];
_Atomic size_t reservation_count;

/* Bytes of @table that describe @size bytes of the reservation. */
static size_t reservation_table_size(enum reservation_table table, size_t size)
{
	if (table == RESERVATION_NOTES)
		return region_note_size(size);
	if (table == RESERVATION_BRIEFS)
		return size / BRIEF_REACH * sizeof(struct brief);
	if (table == RESERVATION_MAP)
		return size / REGION_GRAIN * sizeof(struct map_entry);
	return size / geometry_unit() * sizeof(struct unit);
}

/* A heap that is growing on huge pages would take most of its remaining faults in its notes. */
static void reservation_prepare_notes(struct span notes, bool dense)
{
	struct span unit = span_inside(notes, geometry_unit());

	if (dense && unit.size == geometry_unit() && !sys_advise(unit, MADV_HUGEPAGE))
		*(volatile char *)unit.start = 0;
	/* Or khugepaged would fill in the parts that have been given back. */
	sys_advise(notes, MADV_NOHUGEPAGE);
}

static int reservation_map_table(struct reservation *reservation, enum reservation_table table,
				 size_t size)
{
	struct span *mapped = &reservation->tables[table];
	struct span old = reservation_span(reservation), more;
	bool in_units = table == RESERVATION_NOTES && size > SMALL_NOTES_UNITS * geometry_unit();
	int error;

	more = span_between(span_end(*mapped),
			    address_up(mapped->start + reservation_table_size(table, size),
				       in_units ? geometry_unit() : geometry_page()));
	if (!more.size)
		return 0;
	error = sys_map(&more, SYS_PLACE_VACANT);
	if (error)
		return error;
	target_bind(reservation->zone->target, more);
	if (table == RESERVATION_NOTES)
		reservation_prepare_notes(
			more, old.size && unit_has_advice(span_end(old) - 1, UNIT_ADVICE_HUGE));
	mapped->size += more.size;
	return 0;
}

int reservation_map_past(struct reservation *reservation, const char *end)
{
	char *const limit = span_end(reservation_span(reservation));
	const struct span tail = span_between(limit - reservation->unmapped_tail, limit);
	const size_t step = size_max(TAIL_STEP, geometry_page());
	struct span more =
		span_common(tail, span_between(tail.start, address_up((char *)end + 1, step)));
	int error;

	if (!more.size)
		return 0;
	error = sys_map(&more, SYS_PLACE_VACANT);
	if (error)
		return error;
	reservation->unmapped_tail -= more.size;
	unit_adopt_part(reservation, more);
	return 0;
}

int reservation_extend(struct reservation *reservation, size_t size, struct span *added)
{
	const struct span old = reservation_span(reservation);
	const bool is_small = old.size + size <= size_max(RESERVATION_SMALL_MAX, geometry_unit());
	const size_t tail = is_small ? geometry_unit() - size_max(TAIL_STEP, geometry_page()) : 0;
	struct span mapping = { span_end(old), size - tail };
	int error;

	if (reservation->retired || size > reservation->capacity - old.size)
		return -EEXIST;
	*added = (struct span){ span_end(old), size };
	error = reservation_map_past(reservation, span_end(old));
	if (!error)
		error = sys_map(&mapping, SYS_PLACE_VACANT);
	for (enum reservation_table table = 0; !error && table < RESERVATION_TABLE_COUNT; table++) {
		error = reservation_map_table(reservation, table, old.size + size);
		if (error)
			sys_unmap(mapping);
	}
	/* Something of the host's lies in the way, so this is as far as it will ever reach. */
	if (error == -EEXIST)
		reservation->capacity = old.size;
	if (error)
		return error;
	reservation->unmapped_tail = tail;
	atomic_store_explicit(&reservation->size, old.size + size, memory_order_release);
	unit_adopt(reservation, *added);
	return 0;
}

static int reservation_place(struct reservation *reservation, uintptr_t base, size_t capacity)
{
	struct span whole = { (char *)base - capacity / TABLES_SHARE,
			      capacity + capacity / TABLES_SHARE };
	struct span first_page = { whole.start, geometry_page() };
	char *next_table = whole.start;
	struct reservation *other;
	int error;

	reservation_for_each(other) {
		char *start = other->tables[0].start;

		if (span_overlaps(whole, span_between(start, other->base + other->capacity)))
			return -EEXIST;
	}
	error = sys_map(&first_page, SYS_PLACE_OFFERED);
	if (error)
		return error;
	sys_unmap(first_page);

	*reservation = (struct reservation){ .base = (char *)base, .capacity = capacity };
	for (enum reservation_table table = 0; table < RESERVATION_TABLE_COUNT; table++) {
		size_t small = reservation_table_size(table, SMALL_NOTES_UNITS * geometry_unit());

		if (table == RESERVATION_NOTES)
			next_table = address_up(next_table + small, geometry_unit()) - small;
		reservation->tables[table].start = next_table;
		next_table += align_up(reservation_table_size(table, capacity), geometry_page());
	}
	return 0;
}

/* Maps its first @size bytes, which shows whether the place is vacant after all. */
static int reservation_begin(struct reservation *reservation, struct zone *zone, size_t size,
			     struct span *added)
{
	int error;

	reservation->zone = zone;
	error = reservation_extend(reservation, size, added);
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
static int reservation_create(struct reservation *reservation, struct zone *zone, size_t size,
			      struct span *added)
{
	const uintptr_t libraries = align_down((uintptr_t)reservations, geometry_unit());
	size_t capacity = size_max(CAPACITY_WANTED, (size_t)2 << size_log2(size));
	int error = -EEXIST;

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
				error = reservation_begin(reservation, zone, size, added);
			if (error != -EEXIST)
				return error;
		}
	}
	return error;
}

int reservation_grow(struct zone *zone, size_t size, struct span *added)
{
	size_t count = relaxed_load(&reservation_count);
	int error = zone->newest ? reservation_extend(zone->newest, size, added) : -EEXIST;

	if (error != -EEXIST)
		return error;
	if (count == RESERVATIONS_MAX)
		return -ENOMEM;
	error = reservation_create(&reservations[count], zone, size, added);
	if (error)
		return error;
	zone->newest = &reservations[count];
	atomic_store_explicit(&reservation_count, count + 1, memory_order_release);
	return 0;
}

static bool reservation_brief_is_taken(const struct reservation *reservation,
				       const struct brief *brief)
{
	const char *const start = brief->region.span.start;

	return start && reservation_region(reservation, start) == &brief->region;
}

struct region *reservation_make_descriptor(const struct reservation *reservation, struct span span)
{
	const bool is_brief = span.size >= BRIEF_REACH &&
			      !reservation_brief_is_taken(
				      reservation, reservation_brief(reservation, span.start));

	reservation_entry(reservation, span.start)->back = is_brief ? MAP_IN_BRIEF : 0;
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

struct span reservation_notes_of(struct span span)
{
	return reservation_table_span(reservation_of(span.start), RESERVATION_NOTES, span);
}

static void reservation_return_table_pages(struct span pages)
{
	if (!pages.size)
		return;
	/* See region_split_huge_pages(). */
	sys_advise((struct span){ pages.start, geometry_page() }, MADV_COLD);
	sys_advise(pages, MADV_DONTNEED);
}

void reservation_return_tables(struct span free, struct span piece)
{
	struct reservation *reservation = reservation_of(free.start);
	/* A free extent is described at its first and last grains. */
	struct span inside =
		span_inside(span_between(free.start + REGION_GRAIN, span_end(free) - REGION_GRAIN),
			    BRIEF_REACH);

	for (enum reservation_table table = RESERVATION_MAP; table <= RESERVATION_NOTES; table++) {
		struct span spare = reservation_table_span(reservation, table, inside);
		struct span near = span_around(reservation_table_span(reservation, table, piece),
					       geometry_unit());

		reservation_return_table_pages(span_common(span_inside(spare, geometry_page()),
							   span_widen(near, geometry_page())));
	}
	/* The last huge page of notes may reach past all that there is to describe. */
	if (span_end(free) == span_end(reservation_span(reservation)))
		reservation_return_table_pages(span_between(
			address_up(span_end(reservation_notes_of(free)), geometry_page()),
			span_end(reservation->tables[RESERVATION_NOTES])));
}
