/* SPDX-License-Identifier: MIT */
/* Finds free extents, maps their units and accounts for them. */
#include "region/take.h"

#include <errno.h>

#include "region/retain.h"
#include "region/unit.h"

/* Mapping waits for the kernel's address-space lock, so it is done rarely and in proportion. */
#define GROWTH_SHARE 2
#define GROWTH_MAX (128 * MIB)

#define PAD_MAX (2 * GIB)

void take_part(struct span extent, struct span part, enum extent_kind kind)
{
	extent_take(extent, part, kind);
	if (kind == EXTENT_CLEAN)
		relaxed_add(&pool.footprint, part.size);
	else
		pool.dirty_low = size_min(pool.dirty_low, extent_bytes(EXTENT_DIRTY));
}

struct taken take_dirty(const struct extent_shape *shape)
{
	struct taken taken = { 0 };
	struct span extent = extent_find(shape, EXTENT_DIRTY, &taken.span);

	if (extent.size)
		take_part(extent, taken.span, EXTENT_DIRTY);
	return taken;
}

char *take_growth_point(const struct zone *zone)
{
	if (!zone->newest)
		return NULL;
	return extent_ending_at(span_end(reservation_span(zone->newest)), EXTENT_CLEAN).start;
}

static size_t take_growth_size(size_t needed)
{
	size_t pad = size_min(retain_tuning.top_pad, PAD_MAX);
	size_t share = size_min(relaxed_load(&pool.footprint) / GROWTH_SHARE, GROWTH_MAX);

	/* Under a limit, the host may need the address space for something else. */
	if (relaxed_load(&pool.footprint) < RESERVATION_SMALL_MAX || retain_read_limits())
		share = 0;
	return align_up(size_max(needed + pad, share), geometry_unit());
}

/* Returns the clean extent that now ends the reservation, or an empty span. */
static struct span take_grow(struct zone *zone, size_t needed)
{
	const size_t least = align_up(needed, geometry_unit()), growth = take_growth_size(needed);
	struct span added;

	if (unit_grow(zone, growth, &added) && (least == growth || unit_grow(zone, least, &added)))
		return (struct span){ 0 };
	return extent_add(added, EXTENT_CLEAN);
}

struct taken take_clean(const struct extent_shape *shape, struct span *source)
{
	struct span part;
	int error;

	do {
		*source = extent_find(shape, EXTENT_CLEAN, &part);
		if (!source->size) {
			/* New memory starts at a unit, so aligning skips at most this much. */
			size_t skip = shape->phase + size_excess(shape->alignment, geometry_unit());

			*source = take_grow(shape->zone, skip + shape->size);
			if (!extent_fit(*source, shape, &part))
				return (struct taken){ 0 };
		}
		error = unit_map(part);
		if (error == -EEXIST) {
			/* The host has mapped into a hole, so give up the whole extent. */
			extent_take(*source, *source, EXTENT_CLEAN);
			extent_hold(*source);
		}
	} while (error == -EEXIST);
	if (error)
		return (struct taken){ 0 };
	take_part(*source, part, EXTENT_CLEAN);
	return (struct taken){ part, part };
}

/* Whether free extents cover @span. Extends its reservation if that makes them do so. */
static bool take_cover(struct span span)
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
	if (unit_extend(reservation, take_growth_size(missing.size), &added) &&
	    unit_extend(reservation, align_up(missing.size, geometry_unit()), &added))
		return false;
	extent_add(added, EXTENT_CLEAN);
	return true;
}

struct taken take_at(struct span span)
{
	struct taken taken = { .span = span };

	ASSERT(span.size && span_inside(span, geometry_page()).size == span.size);
	if (!take_cover(span) || unit_map(span))
		return (struct taken){ 0 };
	while (span.size) {
		enum extent_kind kind;
		struct span extent = extent_starting_at(span.start, &kind);
		struct span part = span_common(extent, span);

		ASSERT(part.size);
		take_part(extent, part, kind);
		if (kind == EXTENT_CLEAN)
			unit_note_use(part);
		taken.clean = kind == EXTENT_CLEAN ? part : (struct span){ 0 };
		span = span_between(span_end(part), span_end(span));
	}
	return taken;
}

struct span take_rest_of_unit(char *start)
{
	const struct span rest = span_between(start, address_up(start, geometry_unit()));
	enum extent_kind kind;

	if (rest.size && extent_starting_at(start, &kind).size >= rest.size &&
	    kind == EXTENT_CLEAN && take_at(rest).span.size)
		return rest;
	return (struct span){ start, 0 };
}
