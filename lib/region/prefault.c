/* SPDX-License-Identifier: MIT */
/*
 * Keeps each window as a queue of whole clean units, advised for huge pages. The pager is told of
 * each unit as it joins the queue, and regions are cut from the other end. If the pager is absent
 * or late, the kernel's own huge-page fault does the same work.
 */
#include "region/prefault.h"

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/port/port.h"
#include "base/settings.h"
#include "region/unit.h"
#include "uffd/pager.h"

/* The window counts towards the peak, so its length, the lead, is a small share of what it gave. */
#define LEAD_SHARE 32
#define LEAD_MAX (32 * MIB)

/* A heap that takes a unit in less than this gives the pager no time to answer a short lead. */
#define RACING_PACE MILLISECOND

/* Waking the pager costs microseconds, so the window is refilled once it lacks this share. */
#define BATCH_SHARE 3

/* Advice waits for the kernel's address-space lock, which a populating pager holds. */
#define ADVICE_AHEAD (128 * MIB)

static bool prefault_fits_limit(size_t more)
{
	return relaxed_load(&pool.footprint) + more <= settings.limit;
}

bool prefault_is_open(const struct zone *zone)
{
	lock_assert_held(&pool.lock);
	/* The window opens early, but like every hole, the rest of the first unit is used first. */
	return zone->ready_bytes ||
	       (zone->used >= geometry_unit() / 4 * 3 && prefault_fits_limit(region_large_size()) &&
		!load_memory_is_tight());
}

/* Adds about @size bytes to the window. Returns the units added, if any. */
static struct span prefault_extend(struct zone *zone, size_t size)
{
	const struct extent_shape shape = { align_up(size, geometry_unit()), geometry_unit(), 0,
					    zone };
	struct span source;
	struct span units = take_clean(&shape, &source).span;

	if (!units.size)
		return units;
	if (settings.huge_pages && !unit_has_advice(span_end(units) - 1, UNIT_ADVICE_HUGE))
		unit_advise(span_common(span_inside(source, geometry_unit()),
					(struct span){ units.start, ADVICE_AHEAD }),
			    UNIT_ADVICE_HUGE);
	unit_advise(units, settings.huge_pages ? UNIT_ADVICE_HUGE : UNIT_ADVICE_SMALL);
	unit_note_use(units);

	if (zone->ready_bytes &&
	    span_end(region_of_link(zone->ready.previous)->span) == units.start)
		region_of_link(zone->ready.previous)->span.size += units.size;
	else
		list_push_back(&zone->ready, &extent_hold(units)->link);
	zone->ready_bytes += units.size;
	return units;
}

/*
 * Tops the window up. Returns pages for the caller to populate, if the pager has no time for that:
 * threads that reached a missing huge page together would each zero one, all but one in vain.
 */
static struct span prefault_keep_lead(struct zone *zone)
{
	const size_t unit = geometry_unit();
	const size_t least = zone->is_racing ? unit + unit / 2 : unit / 2;
	size_t lead = size_max(size_min(zone->taken_bytes / LEAD_SHARE, LEAD_MAX), least);
	size_t lack = size_excess(lead, zone->ready_bytes);
	struct span units;

	if (lack <= lead / BATCH_SHARE || load_memory_is_tight() ||
	    !prefault_fits_limit(lack + unit))
		return (struct span){ 0 };
	if (!pager_has_time(zone->target)) {
		if (port_is_single_threaded() || !settings.huge_pages || zone->ready_bytes > unit ||
		    zone->used < 2 * region_large_size())
			return (struct span){ 0 };
		return prefault_extend(zone, unit);
	}
	units = prefault_extend(zone, lack);
	if (units.size) {
		const uint64_t now = clock_now();

		zone->is_racing = now - zone->last_fill < RACING_PACE;
		zone->last_fill = now;
		zone->filled_bytes += units.size;
		pager_fill(units, zone->target);
		pager_prefault(span_around(reservation_descriptors_of(units), geometry_page()));
	}
	return (struct span){ 0 };
}

/* Takes the oldest ready extent off the queue. */
static struct span prefault_pop(struct zone *zone)
{
	struct region *oldest = region_of_link(zone->ready.next);

	ASSERT(zone->ready_bytes >= oldest->span.size && !list_is_empty(&zone->ready));
	list_remove(&oldest->link);
	zone->ready_bytes -= oldest->span.size;
	return oldest->span;
}

/* The dirty extent just before the window, if @shape needs it and the window together. */
static struct span prefault_find_dirty_before(const struct extent_shape *shape)
{
	const struct zone *zone = shape->zone;
	struct span ready, before;

	if (!zone->ready_bytes || shape->alignment != geometry_page())
		return (struct span){ 0 };
	ready = region_of_link(zone->ready.next)->span;
	before = extent_ending_at(ready.start, EXTENT_DIRTY);
	if (reservation_of(before.start) != reservation_of(ready.start) ||
	    before.size >= shape->size || before.size + ready.size < shape->size)
		return (struct span){ 0 };
	return before;
}

static struct span prefault_take_fresh(const struct extent_shape *shape, struct span *to_populate)
{
	struct zone *zone = shape->zone;
	struct span extent, part, rest;

	for (;;) {
		/* The window ends at a unit, so rounding the size up leaves room to align it. */
		size_t lack =
			size_excess(align_up(shape->size, shape->alignment), zone->ready_bytes);

		if (lack && !prefault_extend(zone, lack).size)
			return (struct span){ 0 };
		extent = prefault_pop(zone);
		if (extent_fit(extent, shape, &part))
			break;
		extent_add(extent, EXTENT_DIRTY);
	}
	if (part.start != extent.start)
		extent_add(span_between(extent.start, part.start), EXTENT_DIRTY);
	rest = span_between(span_end(part), span_end(extent));
	if (rest.size) {
		list_push_front(&zone->ready, &extent_hold(rest)->link);
		zone->ready_bytes += rest.size;
	}
	zone->has_grown = true;
	zone->taken_bytes = size_min(zone->taken_bytes, zone->used) + part.size;
	zone->filled_bytes = size_min(zone->filled_bytes, zone->ready_bytes);
	*to_populate = prefault_keep_lead(zone);
	return part;
}

struct taken prefault_take(const struct extent_shape *shape, bool may_reuse,
			   struct span *to_populate)
{
	const struct span before =
		may_reuse ? prefault_find_dirty_before(shape) : (struct span){ 0 };
	struct extent_shape rest = *shape;
	struct span fresh;

	lock_assert_held(&pool.lock);
	if (before.size)
		take_part(before, before, EXTENT_DIRTY);
	rest.size -= before.size;
	fresh = prefault_take_fresh(&rest, to_populate);
	ASSERT(!before.size || fresh.start == span_end(before));
	return (struct taken){ before.size ? span_hull(before, fresh) : fresh, fresh };
}

size_t prefault_release(bool *growing)
{
	size_t released = 0;

	lock_assert_held(&pool.lock);
	zone_for_each(zone) {
		bool spared = growing && zone->has_grown;

		zone->has_grown = false;
		if (spared) {
			*growing = true;
			continue;
		}
		counter_add(COUNTER_PAGER_WASTED_BYTES, zone->filled_bytes);
		zone->filled_bytes = 0;
		while (zone->ready_bytes) {
			struct span extent = prefault_pop(zone);

			released += extent.size;
			pager_forget(extent);
			extent_add(extent, EXTENT_DIRTY);
		}
	}
	return released;
}

void prefault_reset(void)
{
	lock_assert_held(&pool.lock);
	zone_for_each(zone) {
		list_init(&zone->ready);
		zone->ready_bytes = zone->filled_bytes = 0;
	}
}

size_t prefault_check(void)
{
	size_t total = 0;

	zone_for_each(zone) {
		size_t bytes = 0;

		if (!zone->target)
			continue;
		list_for_each(unit, &zone->ready, const struct region, link) {
			REQUIRE(list_link_is_sound(&unit->link) &&
				unit->space == REGION_SPACE_FREE);
			bytes += unit->span.size;
		}
		REQUIRE(bytes == zone->ready_bytes);
		total += bytes;
	}
	return total;
}
