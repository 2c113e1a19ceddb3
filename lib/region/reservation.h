/* SPDX-License-Identifier: MIT */
/*
 * Reservations: the stretches of address space that regions come from, and their side tables.
 *
 * A reservation is placed far from other mappings and then mapped only as it is needed, tables
 * included. So a small heap stays small in the eyes of RLIMIT_AS, mlockall() and core dumps.
 * Whatever changes a reservation is called with the pool's lock held.
 */
#ifndef FALLOW_REGION_RESERVATION_H
#define FALLOW_REGION_RESERVATION_H

#include "base/threads/atomic.h"
#include "region/region.h"

/* The map has one of these for each 4 KiB. It changes only where no block is in use. */
struct map_entry {
	uint8_t tag;
	uint8_t back; /* entries back to the region's first, where the tag is not NONE */
};

/* As @back: what begins here, or the free extent that ends here, is described in a brief. */
#define MAP_IN_BRIEF UINT8_MAX
#define MAP_ENDS_IN_BRIEF (UINT8_MAX - 1)

#define BRIEF_REACH (64 * KIB)

/*
 * A long block would have a page of notes to itself, which is as much again as it costs while it is barely
 * used. So long blocks and free extents are described in a denser table, with one of these for each
 * BRIEF_REACH. A block that has shrunk keeps its brief, and a neighbour that finds that taken uses its note.
 */
struct brief {
	union {
		struct region region;
		char room[REGION_BRIEF_BYTES];
	};
	size_t ending_size; /* of the free extent that ends here */
};

/* Smallest first, so that the first pages of all of them share page tables. */
enum reservation_table {
	RESERVATION_UNITS,
	RESERVATION_MAP,
	RESERVATION_BRIEFS,
	RESERVATION_NOTES,
	RESERVATION_TABLE_COUNT,
};

struct reservation {
	char *base;
	_Atomic size_t size;  /* bytes from @base that regions and free extents tile */
	size_t unmapped_tail; /* of its last unit, which a small heap maps a little at a time */
	size_t capacity;
	struct zone *zone;
	struct span tables[RESERVATION_TABLE_COUNT]; /* as far as they are mapped */
	bool retired; /* a raw fork caught it in mid-change, and nothing in it is reused */
};

#define RESERVATIONS_MAX (TARGETS_MAX + 32)

extern struct reservation reservations[RESERVATIONS_MAX];
extern _Atomic size_t reservation_count;

/* The acquires pair with the releases in reservation.c, which come after the tables are mapped. */
static inline struct reservation *reservations_end(void)
{
	return reservations + atomic_load_explicit(&reservation_count, memory_order_acquire);
}

static inline struct span reservation_span(struct reservation *reservation)
{
	return (struct span){ reservation->base,
			      atomic_load_explicit(&reservation->size, memory_order_acquire) };
}

#define reservation_for_each(reservation) \
	for ((reservation) = reservations; (reservation) < reservations_end(); (reservation)++)

static inline struct reservation *reservation_of(const void *address)
{
	struct reservation *reservation;

	reservation_for_each(reservation) {
		if (span_contains(reservation_span(reservation), address))
			return reservation;
	}
	return NULL;
}

/* Likewise for a boundary between pages, which may be at either end of its reservation. */
static inline struct reservation *reservation_beside(const char *boundary)
{
	struct reservation *reservation = reservation_of(boundary);

	return reservation ? reservation : reservation_of(boundary - 1);
}

static inline size_t reservation_grain(const struct reservation *reservation, const void *address)
{
	return ((uintptr_t)address - (uintptr_t)reservation->base) >> REGION_GRAIN_SHIFT;
}

static inline struct map_entry *reservation_entry(const struct reservation *reservation,
						  const void *address)
{
	return (struct map_entry *)reservation->tables[RESERVATION_MAP].start +
	       reservation_grain(reservation, address);
}

static inline struct region *reservation_note(const struct reservation *reservation,
					      const void *address)
{
	return (struct region *)(reservation->tables[RESERVATION_NOTES].start +
				 reservation_grain(reservation, address) * REGION_NOTE_BYTES);
}

static inline struct brief *reservation_brief(const struct reservation *reservation,
					      const void *address)
{
	return (struct brief *)reservation->tables[RESERVATION_BRIEFS].start +
	       ((uintptr_t)address - (uintptr_t)reservation->base) / BRIEF_REACH;
}

/* Where the descriptor is, for a page at @address that has @entry in the map. */
static inline struct region *reservation_descriptor(const struct reservation *reservation,
						    const char *address, struct map_entry entry)
{
	if (entry.back == MAP_IN_BRIEF)
		return &reservation_brief(reservation, address)->region;
	return reservation_note(reservation, address - entry.back * REGION_GRAIN);
}

/* The region or free extent that begins at @address, or the indexed region around it. */
static inline struct region *reservation_region(const struct reservation *reservation,
						const char *address)
{
	return reservation_descriptor(reservation, address,
				      *reservation_entry(reservation, address));
}

/* Chooses the place of the descriptor for @span, which has no tags yet, and records that in the map. */
struct region *reservation_make_descriptor(const struct reservation *reservation, struct span span);

/* Up to this size, a reservation is mapped little further than it is used. */
#define RESERVATION_SMALL_MAX (8 * MIB)

/* What is mapped of @span, as far as the unmapped tail has a say. */
static inline struct span reservation_cut_tail(struct reservation *reservation, struct span span)
{
	return span_common(span,
			   (struct span){ reservation->base, reservation_span(reservation).size -
								     reservation->unmapped_tail });
}

/* Makes sure that the unmapped tail, if there is one, begins past @end. */
int reservation_map_past(struct reservation *reservation, const char *end);

/* Adds @size bytes, in whole units, to the end of a reservation. They are clean. */
int reservation_extend(struct reservation *reservation, size_t size, struct span *added);

/* Likewise for @zone's newest reservation, or for a new one if that has no room. */
int reservation_grow(struct zone *zone, size_t size, struct span *added);

/* The part of the notes that describes @span. */
struct span reservation_notes_of(struct span span);

/* Gives back the pages of the tables that lie around @piece and describe only @free's inside. */
void reservation_return_tables(struct span free, struct span piece);

#endif
