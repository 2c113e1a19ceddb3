/* SPDX-License-Identifier: MIT */
/* Bins and merges free extents. The first and last grains of each are tagged, and describe it. */
#include "region/extent.h"

#include "region/reservation.h"

/* Sizes below 2 * STEPS grains have a bin each. From there, each doubling has STEPS bins. */
#define STEP_SHIFT 3
#define STEPS (1U << STEP_SHIFT)
#define WORD_BITS 64

/* How far to search a bin for the best fit. */
#define TRIES_IN_BIN 8

#define extent_for_each_bin(bin, set, first)                                \
	for (size_t bin = extent_next_bin(set, first); (bin) < EXTENT_BINS; \
	     (bin) = extent_next_bin(set, (bin) + 1))

static size_t total_bytes[EXTENT_KIND_COUNT];

static uint8_t extent_tag(enum extent_kind kind)
{
	return kind == EXTENT_DIRTY ? REGION_TAG_DIRTY : REGION_TAG_CLEAN;
}

static size_t extent_bin(size_t size)
{
	size_t grains = size / REGION_GRAIN;
	unsigned int shift = size_log2(grains | STEPS) - STEP_SHIFT;

	return (size_t)shift * STEPS + (grains >> shift);
}

static uint64_t extent_bin_bit(size_t bin)
{
	return UINT64_C(1) << bin % WORD_BITS;
}

/* The first occupied bin from @bin up, or EXTENT_BINS. */
static size_t extent_next_bin(const struct extent_set *set, size_t bin)
{
	for (; bin < EXTENT_BINS; bin = align_down(bin, WORD_BITS) + WORD_BITS) {
		uint64_t word = set->occupied[bin / WORD_BITS] >> bin % WORD_BITS;

		if (word)
			return bin + (size_t)__builtin_ctzl(word);
	}
	return EXTENT_BINS;
}

/* The extent that has @edge in its first or last grain. */
static struct span extent_at(const struct reservation *reservation, char *edge)
{
	size_t size;

	if (reservation_entry(reservation, edge)->back != MAP_COMPACT_END)
		return reservation_region(reservation, edge)->span;
	size = reservation_compact(reservation, edge)->ending_size;
	return (struct span){ address_down(edge, REGION_GRAIN) + REGION_GRAIN - size, size };
}

static void extent_link(const struct reservation *reservation, struct span span,
			enum extent_kind kind)
{
	struct region *first = reservation_make_descriptor(reservation, span);
	struct extent_set *set = &reservation->zone->extents[kind];
	const char *const last = span_end(span) - 1;
	const bool is_long = span.size >= COMPACT_STRIDE;
	const size_t bin = extent_bin(span.size);

	ASSERT(span.size && span_inside(span, geometry_page()).size == span.size);
	if (is_long)
		reservation_compact(reservation, last)->ending_size = span.size;
	else
		reservation_full_descriptor(reservation, last)->span = span;
	*reservation_entry(reservation, last) =
		(struct map_entry){ extent_tag(kind), is_long ? MAP_COMPACT_END : 0 };
	*first = (struct region){ .span = span };
	reservation_entry(reservation, span.start)->tag = extent_tag(kind);

	if (!(set->occupied[bin / WORD_BITS] & extent_bin_bit(bin)))
		list_init(&set->bins[bin]);
	set->occupied[bin / WORD_BITS] |= extent_bin_bit(bin);
	list_push_front(&set->bins[bin], &first->link);
	total_bytes[kind] += span.size;
}

static void extent_unlink(const struct reservation *reservation, struct span span,
			  enum extent_kind kind)
{
	struct extent_set *set = &reservation->zone->extents[kind];
	size_t bin = extent_bin(span.size);

	ASSERT(reservation_entry(reservation, span.start)->tag == extent_tag(kind));
	ASSERT(reservation_region(reservation, span.start)->span.size == span.size);
	list_remove(&reservation_region(reservation, span.start)->link);
	*reservation_entry(reservation, span.start) = (struct map_entry){ 0 };
	*reservation_entry(reservation, span_end(span) - 1) = (struct map_entry){ 0 };
	if (list_is_empty(&set->bins[bin]))
		set->occupied[bin / WORD_BITS] &= ~extent_bin_bit(bin);
	total_bytes[kind] -= span.size;
}

/* Unlinks and returns the extent of @kind that begins or ends at @edge, if there is one. */
static struct span extent_absorb(struct reservation *reservation, char *edge, enum extent_kind kind)
{
	struct span neighbour = { 0 };

	if (span_contains(reservation_span(reservation), edge) &&
	    reservation_entry(reservation, edge)->tag == extent_tag(kind)) {
		neighbour = extent_at(reservation, edge);
		extent_unlink(reservation, neighbour, kind);
	}
	return neighbour;
}

struct span extent_add(struct span span, enum extent_kind kind)
{
	struct reservation *reservation = reservation_of(span.start);
	size_t before, after;

	lock_assert_held(&pool.lock);
	/* A signal's handler may have forked while the caller had stepped out of the lock. */
	if (reservation->retired)
		return span;
	/* It may have been held, under a compact descriptor. */
	reservation_entry(reservation, span.start)->back = 0;
	before = extent_absorb(reservation, span.start - 1, kind).size;
	after = extent_absorb(reservation, span_end(span), kind).size;
	span = (struct span){ span.start - before, before + span.size + after };
	extent_link(reservation, span, kind);
	return span;
}

void extent_take(struct span extent, struct span part, enum extent_kind kind)
{
	const struct reservation *reservation = reservation_of(extent.start);
	struct span before = span_between(extent.start, part.start);
	struct span after = span_between(span_end(part), span_end(extent));

	lock_assert_held(&pool.lock);
	ASSERT(before.size + part.size + after.size == extent.size);
	extent_unlink(reservation, extent, kind);
	if (before.size)
		extent_link(reservation, before, kind);
	if (after.size)
		extent_link(reservation, after, kind);
}

static struct region *extent_hold_under(struct region *region, struct span span)
{
	lock_assert_held(&pool.lock);
	ASSERT(span.size && !reservation_entry(reservation_of(span.start), span.start)->tag);
	*region = (struct region){ .span = span };
	return region;
}

struct region *extent_hold(struct span span)
{
	return extent_hold_under(
		reservation_full_descriptor(reservation_of(span.start), span.start), span);
}

struct region *extent_hold_until_added(struct span span)
{
	return extent_hold_under(reservation_make_descriptor(reservation_of(span.start), span),
				 span);
}

bool extent_fit(struct span extent, const struct extent_shape *shape, struct span *part)
{
	size_t skip = (shape->phase - (uintptr_t)extent.start) & (shape->alignment - 1);

	if (skip + shape->size > extent.size)
		return false;
	*part = (struct span){ extent.start + skip, shape->size };
	return true;
}

/* Between extents of one size the lowest wins, which packs the heap towards its start. */
static bool extent_is_tighter(struct span extent, struct span best)
{
	return !best.size || extent.size < best.size ||
	       (extent.size == best.size && extent.start < best.start);
}

struct span extent_find(const struct extent_shape *shape, enum extent_kind kind, struct span *part)
{
	struct extent_set *set = &shape->zone->extents[kind];
	struct span best = { 0 };

	lock_assert_held(&pool.lock);
	ASSERT(shape->size && shape->phase < shape->alignment);
	extent_for_each_bin(bin, set, extent_bin(shape->size)) {
		unsigned int tries = 0;

		list_for_each(each, &set->bins[bin], struct region, link) {
			const struct span extent = each->span;

			if (extent_is_tighter(extent, best) && extent_fit(extent, shape, part))
				best = extent;
			if (++tries == TRIES_IN_BIN)
				break;
		}
		if (best.size)
			break;
	}
	return best;
}

static struct span extent_largest_in(const struct extent_set *set)
{
	for (size_t word = ARRAY_SIZE(set->occupied); word--;) {
		if (set->occupied[word])
			return region_of_link(
				       set->bins[word * WORD_BITS + size_log2(set->occupied[word])]
					       .next)
				->span;
	}
	return (struct span){ 0 };
}

struct span extent_largest(const struct zone *zone, enum extent_kind kind)
{
	struct span largest = { 0 };

	lock_assert_held(&pool.lock);
	if (zone)
		return extent_largest_in(&zone->extents[kind]);
	zone_for_each(each) {
		struct span extent = extent_largest_in(&each->extents[kind]);

		if (extent.size > largest.size)
			largest = extent;
	}
	return largest;
}

struct span extent_smallest(enum extent_kind kind, size_t least)
{
	struct span smallest = { 0 };

	lock_assert_held(&pool.lock);
	zone_for_each(zone) {
		const struct extent_set *set = &zone->extents[kind];
		const size_t bin = extent_next_bin(set, extent_bin(least));
		const struct span extent = bin < EXTENT_BINS ?
						   region_of_link(set->bins[bin].previous)->span :
						   smallest;

		if (extent_is_tighter(extent, smallest))
			smallest = extent;
	}
	return smallest;
}

struct span extent_starting_at(char *address, enum extent_kind *kind)
{
	struct reservation *reservation = reservation_beside(address);
	uint8_t tag = REGION_TAG_NONE;

	lock_assert_held(&pool.lock);
	if (!reservation->retired && span_contains(reservation_span(reservation), address))
		tag = reservation_entry(reservation, address)->tag;
	*kind = tag == REGION_TAG_DIRTY ? EXTENT_DIRTY : EXTENT_CLEAN;
	if (tag != extent_tag(*kind))
		return (struct span){ address, 0 };
	return extent_at(reservation, address);
}

struct span extent_ending_at(char *address, enum extent_kind kind)
{
	const struct reservation *reservation = address ? reservation_of(address - 1) : NULL;

	lock_assert_held(&pool.lock);
	if (!reservation || reservation->retired ||
	    reservation_entry(reservation, address - 1)->tag != extent_tag(kind))
		return (struct span){ address, 0 };
	return extent_at(reservation, address - 1);
}

void extent_visit(enum extent_kind kind, void (*visit)(struct span extent))
{
	lock_assert_held(&pool.lock);
	zone_for_each(zone) {
		extent_for_each_bin(bin, &zone->extents[kind], 0) {
			list_for_each(extent, &zone->extents[kind].bins[bin], struct region, link)
				visit(extent->span);
		}
	}
}

size_t extent_bytes(enum extent_kind kind)
{
	lock_assert_held(&pool.lock);
	return total_bytes[kind];
}

void extent_reset(void)
{
	lock_assert_held(&pool.lock);
	for (enum extent_kind kind = 0; kind < EXTENT_KIND_COUNT; kind++) {
		total_bytes[kind] = 0;
		zone_for_each(zone)
			zone->extents[kind] = (struct extent_set){ 0 };
	}
}

static void extent_check_one(struct list *link, const struct zone *zone, size_t bin,
			     enum extent_kind kind)
{
	struct span span = region_of_link(link)->span;
	const struct reservation *reservation = reservation_of(span.start);
	enum extent_kind next_kind;

	REQUIRE(list_link_is_sound(link));
	REQUIRE(reservation && &reservation_region(reservation, span.start)->link == link);
	REQUIRE(reservation->zone == zone && extent_bin(span.size) == bin);
	REQUIRE(reservation_entry(reservation, span.start)->tag == extent_tag(kind));
	REQUIRE(reservation_entry(reservation, span_end(span) - 1)->tag == extent_tag(kind));
	REQUIRE(extent_at(reservation, span_end(span) - 1).start == span.start);
	REQUIRE(!extent_starting_at(span_end(span), &next_kind).size || next_kind != kind);
}

size_t extent_check(void)
{
	size_t count = 0;

	for (enum extent_kind kind = 0; kind < EXTENT_KIND_COUNT; kind++) {
		size_t bytes = 0;

		zone_for_each(zone) {
			extent_for_each_bin(bin, &zone->extents[kind], 0) {
				REQUIRE(!list_is_empty(&zone->extents[kind].bins[bin]));
				list_for_each(extent, &zone->extents[kind].bins[bin], struct region,
					      link) {
					extent_check_one(&extent->link, zone, bin, kind);
					bytes += extent->span.size;
					count++;
				}
			}
		}
		REQUIRE(bytes == total_bytes[kind]);
	}
	return count;
}
