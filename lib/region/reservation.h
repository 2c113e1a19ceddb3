/* SPDX-License-Identifier: MIT */
/*
 * Reservations: the stretches of address space that regions come from, and their side tables.
 *
 * A reservation is placed far from other mappings and then mapped only as it is needed, tables
 * included. So a small heap stays small to RLIMIT_AS, mlockall() and core dumps. The inline lookups
 * need no lock.
 */
#ifndef FALLOW_REGION_RESERVATION_H
#define FALLOW_REGION_RESERVATION_H

#include "region/pool.h"

/* The map has an entry for each grain. An entry changes only where no block is in use. */
struct map_entry {
	uint8_t tag;
	uint8_t back; /* entries back to the region's first, where the tag is not NONE */
};

/* As @back: what begins here, or the free extent that ends here, has a compact descriptor. */
#define MAP_COMPACT UINT8_MAX
#define MAP_COMPACT_END (UINT8_MAX - 1)

#define COMPACT_STRIDE (64 * KIB)

/*
 * A long block would dirty a page of the descriptor table by itself, doubling its cost while it is
 * barely used. So long blocks and free extents are described in a denser table, with an entry for
 * each COMPACT_STRIDE. A block that has shrunk keeps its entry, and a neighbour that finds the
 * entry taken uses the descriptor table.
 */
struct compact_descriptor {
	union {
		struct region region;
		char room[REGION_COMPACT_BYTES];
	};
	size_t ending_size; /* of the free extent that ends here */
};

struct unit {
	uint8_t state; /* see unit.c */

	/* For adoption.c, which reads and writes them without the lock. */
	_Atomic bool is_adopted;
	_Atomic uint32_t away;
};

/* Smallest first, so that the first pages of all of them share page tables. */
enum reservation_table {
	RESERVATION_UNITS,
	RESERVATION_MAP,
	RESERVATION_COMPACT,
	RESERVATION_DESCRIPTORS,
	RESERVATION_TABLE_COUNT,
};

struct reservation {
	char *base;
	_Atomic size_t size;  /* bytes from @base that regions and free extents tile */
	size_t unmapped_tail; /* of its last unit, which a small heap maps a little at a time */
	size_t capacity;
	struct zone *zone;
	struct span tables[RESERVATION_TABLE_COUNT]; /* as far as they are mapped */
	bool retired; /* a fork caught the pool in mid-change, so nothing here is reused */
};

#define RESERVATIONS_MAX (TARGETS_MAX + 32)

extern struct reservation reservations[RESERVATIONS_MAX];
extern _Atomic size_t reservation_count;

/* The acquires pair with the releases in reservation.c, which follow the mapping of the tables. */
static inline struct reservation *reservations_end(void)
{
	return reservations + atomic_load_explicit(&reservation_count, memory_order_acquire);
}

static inline struct span reservation_span(struct reservation *reservation)
{
	return (struct span){ reservation->base,
			      atomic_load_explicit(&reservation->size, memory_order_acquire) };
}

#define reservation_for_each(each) \
	for (struct reservation *each = reservations; (each) < reservations_end(); (each)++)

static inline struct reservation *reservation_of(const void *address)
{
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

static inline struct region *reservation_full_descriptor(const struct reservation *reservation,
							 const void *address)
{
	return (struct region *)(reservation->tables[RESERVATION_DESCRIPTORS].start +
				 reservation_grain(reservation, address) * REGION_DESCRIPTOR_BYTES);
}

static inline struct compact_descriptor *reservation_compact(const struct reservation *reservation,
							     const void *address)
{
	return (struct compact_descriptor *)reservation->tables[RESERVATION_COMPACT].start +
	       ((uintptr_t)address - (uintptr_t)reservation->base) / COMPACT_STRIDE;
}

/* The descriptor for @address, whose entry in the map is @entry. */
static inline struct region *reservation_descriptor(const struct reservation *reservation,
						    const char *address, struct map_entry entry)
{
	if (entry.back == MAP_COMPACT)
		return &reservation_compact(reservation, address)->region;
	return reservation_full_descriptor(reservation, address - entry.back * REGION_GRAIN);
}

/* The region or free extent that begins at @address, or the indexed region around it. */
static inline struct region *reservation_region(const struct reservation *reservation,
						const char *address)
{
	return reservation_descriptor(reservation, address,
				      *reservation_entry(reservation, address));
}

/* Chooses which table will describe @span, which has no tags yet, and records that in the map. */
struct region *reservation_make_descriptor(const struct reservation *reservation, struct span span);

/* Up to this size, a reservation is mapped little further than it is used. */
#define RESERVATION_SMALL_MAX (8 * MIB)

/* @span, less any part of it that lies in the unmapped tail. */
static inline struct span reservation_cut_tail(struct reservation *reservation, struct span span)
{
	return span_common(span,
			   (struct span){ reservation->base, reservation_span(reservation).size -
								     reservation->unmapped_tail });
}

/* The unmapped tail is mapped in steps of as much as glibc adds to its heap. */
#define RESERVATION_TAIL_STEP size_max(128 * KIB, geometry_page())

/*
 * But unless the process has a limit on its mappings, the first step holds a slab for each of the
 * classes that a small program uses.
 */
#define RESERVATION_FIRST_STEP (512 * KIB)
extern bool reservation_is_unlimited;

/*
 * Maps @size more bytes, in whole units, and their tables. @is_dense puts the descriptors on huge
 * pages. Returns -EEXIST if a mapping of the host's is in the way. Call it through unit_extend().
 */
int reservation_extend(struct reservation *reservation, size_t size, bool is_dense);

/* Makes a reservation of @size bytes, as @zone's newest. Call it through unit_grow(). */
int reservation_create(struct zone *zone, size_t size);

/* The part of the descriptor table that describes @span. */
struct span reservation_descriptors_of(struct span span);

/* Gives back the tables' pages near @piece that describe only the inside of the extent @free. */
void reservation_return_tables(struct span free, struct span piece);

#endif
