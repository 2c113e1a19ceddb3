// SPDX-License-Identifier: MIT
/* Reads the region layer's tables under the pool's lock. */
#include "cold/heap.h"

#include "region/adoption.h"
#include "region/pool.h"
#include "region/region.h"
#include "region/reservation.h"

static const struct region *cold_heap_region_at(const struct reservation *reservation,
						const char *page)
{
	if (!span_contains((struct span){ reservation->base, relaxed_load(&reservation->size) },
			   page) ||
	    reservation_entry(reservation, page)->tag < REGION_TAG_FIRST_OWNED)
		return NULL;
	return reservation_region(reservation, page);
}

bool cold_heap_survey(char *start, char **cursor, struct pagesets *pages)
{
	const struct span unit = { start, geometry_unit() };
	const struct reservation *reservation = reservation_of(start);
	const struct region *region;

	if (!lock_try(&pool.lock))
		return false;
	region = cold_heap_region_at(reservation, *cursor);
	for (char *at = unit.start; at < span_end(unit);) {
		if (!region || !span_contains(region->span, at))
			region = cold_heap_region_at(reservation, at);
		if (!region || !span_contains(region->span, at)) {
			at += geometry_page();
			continue;
		}
		if (region->space == REGION_SPACE_MALLOC)
			pagesets_add(pages, start, region->span);
		*cursor = region->span.start;
		at = span_end(region->span);
	}
	lock_release(&pool.lock);
	return true;
}

bool cold_heap_adopt(const char *unit)
{
	if (!lock_try(&pool.lock))
		return false;
	adoption_begin(unit);
	lock_release(&pool.lock);
	return true;
}
