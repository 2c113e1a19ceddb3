/* SPDX-License-Identifier: MIT */
/* Takes free extents into use, growing the reservations when there are none. */
#include "region/pool.h"

#include <errno.h>

#include "base/kernel/geometry.h"
#include "region/retain.h"
#include "region/unit.h"

/* Mapping waits for the kernel's address-space lock, so it is done rarely and in proportion. */
#define GROWTH_SHARE 2
#define GROWTH_MAX (128 * MIB)

#define PAD_MAX (2 * GIB)

struct pool pool;

struct region *pool_hold(struct span span)
{
	struct region *region = reservation_note(reservation_of(span.start), span.start);

	*region = (struct region){ .span = span };
	return region;
}

void pool_take(struct span extent, struct span part, enum extent_kind kind)
{
	extent_take(extent, part, kind);
	if (kind == EXTENT_CLEAN)
		relaxed_add(&pool.footprint, part.size);
	else
		pool.dirty_low = size_min(pool.dirty_low, extent_bytes(EXTENT_DIRTY));
}

struct claim pool_claim_dirty(const struct extent_shape *shape)
{
	struct claim claim = { 0 };
	struct span extent = extent_find(shape, EXTENT_DIRTY, &claim.span);

	if (extent.size)
		pool_take(extent, claim.span, EXTENT_DIRTY);
	return claim;
}

char *pool_end(const struct zone *zone)
{
	if (!zone->newest || !reservation_span(zone->newest).size)
		return NULL;
	return extent_ending_at(span_end(reservation_span(zone->newest)), EXTENT_CLEAN).start;
}

static size_t pool_growth(size_t needed)
{
	size_t pad = size_min(retain_tuning.top_pad, PAD_MAX);
	size_t share = size_min(relaxed_load(&pool.footprint) / GROWTH_SHARE, GROWTH_MAX);

	/* The host may need the addresses for something else. */
	if (relaxed_load(&pool.footprint) < RESERVATION_SMALL_MAX || retain_read_limits())
		share = 0;
	return align_up(size_max(needed + pad, share), geometry_unit());
}

/* Returns the clean extent that now ends the reservation, or an empty span. */
static struct span pool_grow(struct zone *zone, size_t needed)
{
	const size_t least = align_up(needed, geometry_unit()), growth = pool_growth(needed);
	struct span added;

	if (reservation_grow(zone, growth, &added) &&
	    (least == growth || reservation_grow(zone, least, &added)))
		return (struct span){ 0 };
	return extent_add(added, EXTENT_CLEAN);
}

struct claim pool_claim_clean(const struct extent_shape *shape, struct span *source)
{
	struct span part;
	int error;

	do {
		*source = extent_find(shape, EXTENT_CLEAN, &part);
		if (!source->size) {
			/* What is added starts at a unit, so this is the most that may be skipped. */
			size_t skip = shape->phase + size_excess(shape->alignment, geometry_unit());

			*source = pool_grow(shape->zone, skip + shape->size);
			if (!extent_fit(*source, shape, &part))
				return (struct claim){ 0 };
		}
		error = unit_map(part);
		if (error == -EEXIST) {
			/* The host has mapped something into a hole. It may keep the whole of it. */
			extent_take(*source, *source, EXTENT_CLEAN);
			pool_hold(*source);
		}
	} while (error == -EEXIST);
	if (error)
		return (struct claim){ 0 };
	pool_take(*source, part, EXTENT_CLEAN);
	return (struct claim){ part, part };
}

/* Whether free extents cover @span, once its reservation has been extended if that helps. */
static bool pool_cover(struct span span)
{
	struct reservation *reservation = reservation_beside(span.start);
	struct span missing = span, extent, added;
	enum extent_kind kind;

	do {
		extent = extent_starting_at(missing.start, &kind);
		missing = span_between(span_end(extent), span_end(span));
	} while (extent.size && missing.size);
	if (!missing.size)
		return true;
	if (missing.start != span_end(reservation_span(reservation)))
		return false;
	if (reservation_extend(reservation, pool_growth(missing.size), &added) &&
	    reservation_extend(reservation, align_up(missing.size, geometry_unit()), &added))
		return false;
	extent_add(added, EXTENT_CLEAN);
	return true;
}

struct claim pool_claim_at(struct span span)
{
	struct claim claim = { .span = span };

	if (!pool_cover(span) || unit_map(span))
		return (struct claim){ 0 };
	while (span.size) {
		enum extent_kind kind;
		struct span extent = extent_starting_at(span.start, &kind);
		struct span part = span_common(extent, span);

		pool_take(extent, part, kind);
		if (kind == EXTENT_CLEAN)
			unit_note_use(part);
		claim.clean = kind == EXTENT_CLEAN ? part : (struct span){ 0 };
		span = span_between(span_end(part), span_end(span));
	}
	return claim;
}

struct span pool_claim_rest_of_unit(char *start)
{
	const struct span rest = span_between(start, address_up(start, geometry_unit()));
	enum extent_kind kind;

	if (rest.size && extent_starting_at(start, &kind).size >= rest.size &&
	    kind == EXTENT_CLEAN && pool_claim_at(rest).span.size)
		return rest;
	return (struct span){ start, 0 };
}
