/* SPDX-License-Identifier: MIT */
/* What the region layer and the keeper of cold pages know of each other. */
#include "region/adoption.h"

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "region/pool.h"
#include "region/unit.h"

struct adoption_desk adoption_desk;

static const struct region *adoption_region_at(const struct reservation *reservation,
					       const char *page)
{
	if (!span_contains((struct span){ reservation->base, relaxed_load(&reservation->size) },
			   page) ||
	    reservation_entry(reservation, page)->tag < REGION_TAG_FIRST_OWNED)
		return NULL;
	return reservation_region(reservation, page);
}

bool adoption_survey(struct span unit, char **cursor, void (*found)(struct span pages, void *data),
		     void *data)
{
	const struct reservation *reservation = reservation_of(unit.start);
	const struct region *region;

	if (!lock_try(&pool.lock))
		return false;
	region = adoption_region_at(reservation, *cursor);
	for (char *at = unit.start; at < span_end(unit);) {
		if (!region || !span_contains(region->span, at))
			region = adoption_region_at(reservation, at);
		if (!region || !span_contains(region->span, at)) {
			at += geometry_page();
			continue;
		}
		if (region->space == REGION_SPACE_MALLOC)
			found(span_common(region->span, unit), data);
		*cursor = region->span.start;
		at = span_end(region->span);
	}
	lock_release(&pool.lock);
	return true;
}

bool adoption_begin(const char *unit)
{
	if (!lock_try(&pool.lock))
		return false;
	unit_at(unit)->is_lent = true;
	lock_release(&pool.lock);
	return true;
}

void adoption_note_away(const char *unit, uint32_t slices)
{
	relaxed_store(&unit_at(unit)->away, slices);
}

void adoption_end(const char *unit)
{
	unit_at(unit)->is_lent = false;
}

bool adoption_covers_any(struct span span)
{
	const struct span units = span_around(span, geometry_unit());

	for (const char *unit = units.start; unit < span_end(units); unit += geometry_unit()) {
		if (unit_at(unit)->is_lent)
			return true;
	}
	return false;
}

int adoption_discard(struct span pages)
{
	int result = 0;

	if (settings.cold == NEVER)
		return sys_advise(pages, MADV_DONTNEED);
	for (char *at = address_down(pages.start, geometry_unit()); !result && at < span_end(pages);
	     at += geometry_unit())
		result = sys_advise(span_common(pages, (struct span){ at, geometry_unit() }),
				    MADV_DONTNEED);
	return result;
}

void adoption_drop(struct span span)
{
	const size_t size = geometry_unit() / ADOPTION_SLICES;
	const struct span slices = span_inside(span, size);
	struct span away = { 0 };

	for (char *at = slices.start; at < span_end(slices); at += size) {
		const struct span slice = { at, size };

		if (relaxed_load(&unit_at(at)->away) >> (uintptr_t)at / size % ADOPTION_SLICES & 1)
			away = away.size ? span_hull(away, slice) : slice;
	}
	if (away.size)
		adoption_discard(away);
}
