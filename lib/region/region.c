/* SPDX-License-Identifier: MIT */
/* Allocates, frees and resizes regions, within the limit and without raising the peak. */
#include "region/region.h"

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/message.h"
#include "base/probe.h"
#include "base/settings.h"
#include "region/adoption.h"
#include "region/density.h"
#include "region/leftovers.h"
#include "region/place.h"
#include "region/pressure.h"
#include "region/purge.h"
#include "region/reclaim.h"
#include "region/retain.h"
#include "region/sparse.h"
#include "region/steps.h"
#include "region/surplus.h"
#include "region/unit.h"
#include "region/witness.h"
#include "service/service.h"
#include "uffd/pager.h"

/* Dirty pages that fit nothing may carry the footprint this far past the recent peak. */
#define PEAK_SLACK_SHARE 16
#define PEAK_SLACK_MIN (4 * MIB)

/* Dirty gaps shorter than this are a heap's ordinary churn, and would only be faulted in again. */
#define GAP_SHARE 8
#define GAP_MIN (256 * KIB)
#define GAP_MAX (32 * MIB)

/* Gaps of any length go once they have carried it this share past the peak. */
#define SCRAPS_SLACK_SHARE 8

/* Beside a short-lived region, gaps may come to so many times its size, and this share of the peak. */
#define WANTED_GAPS_TIMES 4
#define WANTED_GAPS_SHARE 2

/* A region larger than this is seldom wanted again soon, and is often mostly untouched. */
#define KEEP_MAX GIB

/* A region of this size costs so much more than undoing a host's advice that all have it undone. */
#define RESTORE_MIN (32 * MIB)

size_t region_large_size(void)
{
	return 2 * geometry_unit();
}

size_t region_span_size(size_t usable_size, bool witnessed)
{
	return align_up(usable_size, geometry_page()) + (witnessed ? witness_size() : 0);
}

size_t region_usable_size(const struct region *region)
{
	return region->span.size - region_span_size(0, region->witnessed);
}

void region_tune(struct region_tuning tuning)
{
	lock_acquire(&pool.lock);
	retain_tuning = tuning;
	lock_release(&pool.lock);
}

void region_set_tag(const struct reservation *reservation, const struct region *region, uint8_t tag)
{
	struct map_entry *entry = reservation_entry(reservation, region->span.start);

	if (!region->indexed) {
		*entry = (struct map_entry){ tag, tag ? entry->back : 0 };
		return;
	}
	for (size_t back = 0; back < region->span.size / REGION_GRAIN; back++)
		entry[back] = (struct map_entry){ tag, tag ? (uint8_t)back : 0 };
}

bool region_fits_limit(size_t more)
{
	return more <= size_excess(settings.limit, pool.used);
}

void region_account(const struct region *region, size_t added, size_t removed)
{
	struct zone *zone = reservation_of(region->span.start)->zone;

	pool.used += added - removed;
	zone->used += added - removed;
	zone->by_space[region->space] += added - removed;
}

void region_unlock_after_growth(const struct placement *placement)
{
	size_t footprint = relaxed_load(&pool.footprint);
	size_t shortest = size_clamp(pool.used / GAP_SHARE, region_large_size(), GAP_MAX);
	size_t slack, resident, over_peak, scraps,
		over_limit = size_excess(footprint, settings.limit);

	pool.peak_used = size_max(pool.peak_used, pool.used);
	pool.recent_peak = size_max(pool.recent_peak, pool.used);
	slack = size_max(pool.recent_peak / PEAK_SLACK_SHARE, PEAK_SLACK_MIN);
	/* No gap would have served so large a request, and beside it none is costly to fault in. */
	if (placement->span.size >= GAP_MAX) {
		shortest = GAP_MIN;
		slack = 0;
	}
	resident = pool.used + size_excess(extent_bytes(EXTENT_DIRTY), placement->gaps_wanted);
	over_peak = size_excess(resident, pool.recent_peak + slack);
	scraps = size_excess(
		resident,
		pool.recent_peak + size_max(pool.recent_peak / SCRAPS_SLACK_SHARE, PEAK_SLACK_MIN));
	lock_release(&pool.lock);

	if (placement->to_populate.size)
		sys_advise(placement->to_populate, MADV_POPULATE_WRITE);
	if (placement->fresh && over_limit)
		reclaim_dirty(over_limit, RECLAIM_ANY_PAGES);
	else if (placement->fresh && over_peak)
		reclaim_spare(over_peak, shortest);
	if (placement->fresh && scraps > size_excess(footprint, relaxed_load(&pool.footprint)))
		reclaim_scraps(scraps - size_excess(footprint, relaxed_load(&pool.footprint)));
	if (!placement->fresh)
		return;
	PROBE2(region_populate, placement->span.start, placement->span.size);
	pressure_note_fresh(placement->span.size);
}

void region_watch(struct region *region, struct span untouched, size_t written_before)
{
	struct span units = span_inside(untouched, geometry_unit());

	if (units.size < region_large_size())
		return;
	unit_note_unknown(units);
	region->watched = true;
	pager_watch(units, reservation_of(units.start)->zone->target, written_before);
}

struct region *region_describe(const struct region_request *request,
			       const struct placement *placement)
{
	const struct reservation *reservation = reservation_of(placement->span.start);
	struct region *region = request->space == REGION_SPACE_MALLOC && !request->indexed ?
					reservation_make_descriptor(reservation, placement->span) :
					reservation_note(reservation, placement->span.start);

	*region = (struct region){
		.span = placement->span,
		.space = request->space,
		.zeroed = placement->zeroed,
		.watched = placement->filling,
		.indexed = request->indexed,
		.witnessed = request->witnessed,
		.node = (int16_t)reservation->zone->target->node,
	};
	region_set_tag(reservation, region, request->tag);
	return region;
}

struct region *region_allocate(const struct region_request *request)
{
	struct extent_shape shape = {
		.size = region_span_size(request->size, request->witnessed),
		.alignment = size_max(request->alignment, geometry_page()),
	};
	struct placement placement = { 0 };
	struct region *region;
	size_t dirty;

	ASSERT(!request->indexed || (shape.size <= REGION_INDEXED_MAX && !request->witnessed));
	lock_acquire(&pool.lock);
	dirty = extent_bytes(EXTENT_DIRTY);
	shape.zone = zone_for(request->target ? request->target : TARGET_ANYWHERE);
	if (shape.zone && region_fits_limit(shape.size))
		placement = place_anywhere(request, &shape);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return NULL;
	}
	region = region_describe(request, &placement);
	region_account(region, shape.size, 0);
	if (request->is_short_lived && shape.size < GAP_MAX)
		placement.gaps_wanted = size_excess(size_min(WANTED_GAPS_TIMES * shape.size,
							     pool.recent_peak / WANTED_GAPS_SHARE),
						    PEAK_SLACK_MIN);
	if (request->witnessed)
		retain_note_taken(shape.size, size_excess(dirty, extent_bytes(EXTENT_DIRTY)));
	if (request->use != REGION_USE_SPARSE)
		region_watch(region, placement.untouched, 0);
	region_unlock_after_growth(&placement);
	return region;
}

enum region_state region_examine(const struct region *region, struct span given_up)
{
	if (!region->witnessed)
		return REGION_UNEXAMINED;
	/* Looking would cost more than unmapping, which is what would follow anyway. */
	if (given_up.size > RETAIN_ALLOWANCE_MAX)
		return REGION_SUSPECT;
	if (region_tuning().drops_witnessed || !witness_clears(region->span, given_up))
		return REGION_SUSPECT;
	return REGION_CLEARED;
}

struct span region_release(struct span span, enum region_state state)
{
	const struct reservation *reservation = span.size ? reservation_of(span.start) : NULL;

	if (!reservation || reservation->retired)
		return (struct span){ 0 };
	density_forget(span);
	if (state == REGION_SUSPECT) {
		leftovers_add(span);
		return (struct span){ 0 };
	}
	if (settings.cold != NEVER)
		adoption_drop(span);
	if (state == REGION_UNEXAMINED && span.size >= RESTORE_MIN) {
		sys_restore_defaults(span);
		target_bind(reservation->zone->target, span);
	}
	return extent_add(span, EXTENT_DIRTY);
}

/* Starts with @extent, which has just been freed. */
static void region_drop_excess(struct span extent, size_t excess)
{
	if (!excess)
		return;
	retain_note_dropped(reclaim_charge(extent, excess));
	/* The allowance shrinks with the heap, so earlier frees may be over it now. */
	while ((excess = retain_excess()) >= geometry_unit()) {
		const size_t dropped = reclaim_charge(extent_largest(NULL, EXTENT_DIRTY), excess);

		retain_note_dropped(dropped);
		if (!dropped)
			return;
	}
}

/* Gives up @part of @region. That may be all of it, descriptor included. */
static void region_release_and_unlock(const struct region *region, struct span part,
				      enum region_state state)
{
	const bool is_block = region->space == REGION_SPACE_MALLOC && !region->indexed;
	/* A managed heap paces its own frees, and is left to do so for as long as a thread can be had. */
	const bool sheds = region->space == REGION_SPACE_MALLOC || relaxed_load(&service.obstacle);
	const bool trims = region->space == REGION_SPACE_MALLOC && retain_tuning.trims_on_free;
	struct span extent;

	region_account(region, 0, part.size);
	extent = region_release(part, state);
	if (extent.size && state == REGION_CLEARED)
		region_drop_excess(extent, retain_note_witnessed(part.size));
	else if (extent.size && is_block)
		reclaim_charge(extent, retain_note_plain(part.size, extent.size));
	if (state == REGION_SUSPECT)
		leftovers_purge();
	if (sheds)
		surplus_look();
	lock_release(&pool.lock);

	if (trims && extent.size >= geometry_unit())
		reclaim_spare(SIZE_MAX, geometry_unit());
	else if (state == REGION_UNEXAMINED &&
		 (part.size > KEEP_MAX ||
		  (part.size >= region_large_size() && reclaim_address_space_is_limited())))
		reclaim_spare(part.size, geometry_unit());
	purge_note_activity(part.size);
	purge_request();
}

static struct region_freed region_free_and_unlock(struct region *region, enum region_state state)
{
	const struct span span = region->span;
	const size_t usable_size = region_usable_size(region);

	if (region->watched)
		pager_forget(span);
	region_set_tag(reservation_of(span.start), region, REGION_TAG_NONE);
	region_release_and_unlock(region, span, state);
	return (struct region_freed){ usable_size, state == REGION_CLEARED };
}

void region_free(struct region *region)
{
	const enum region_state state = region_examine(region, region->span);

	lock_acquire(&pool.lock);
	region_free_and_unlock(region, state);
}

struct region_freed region_free_tagged(char *start, uint8_t tag)
{
	const struct reservation *reservation = reservation_of(start);
	struct region *region = reservation_region(reservation, start);
	const enum region_state state = region_examine(region, region->span);

	lock_acquire(&pool.lock);
	if (reservation_entry(reservation, start)->tag == tag)
		return region_free_and_unlock(region, state);
	lock_release(&pool.lock);
	return (struct region_freed){ 0 };
}

static void region_shrink_and_unlock(struct region *region, size_t span_size,
				     enum region_state state)
{
	struct span tail = span_between(region->span.start + span_size, span_end(region->span));

	if (region->watched && tail.size)
		pager_forget(tail);
	region->span.size = span_size;
	region_release_and_unlock(region, tail, state);
}

bool region_cut_leftovers(struct region *region, size_t size)
{
	const struct span witness = { region->span.start + region_span_size(size, false),
				      witness_size() };
	const struct span past = span_between(witness.start, span_end(region->span));

	ASSERT(region->witnessed && size <= region_usable_size(region));
	if (region_examine(region, past) == REGION_CLEARED)
		return false;
	lock_acquire(&pool.lock);
	/* Without a new witness it can only stay as it is, until it is freed. */
	if (leftovers_replace(witness))
		lock_release(&pool.lock);
	else
		region_shrink_and_unlock(region, region_span_size(size, true), REGION_SUSPECT);
	return true;
}

static bool region_grow(struct region *region, size_t size, uint8_t tag, bool witnessed)
{
	const struct reservation *reservation = reservation_of(region->span.start);
	const struct span more = span_between(
		span_end(region->span), region->span.start + region_span_size(size, witnessed));
	struct placement placement = { 0 };

	ASSERT(size > region_usable_size(region));
	lock_acquire(&pool.lock);
	if (!reservation->retired && region_fits_limit(more.size))
		placement = place_at(more);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return false;
	}
	region_set_tag(reservation, region, tag);
	region_watch(region, placement.untouched, region->span.size);
	region->span.size += more.size;
	region->witnessed = witnessed;
	region_account(region, more.size, 0);
	region_unlock_after_growth(&placement);
	return true;
}

bool region_grow_witnessed(struct region *region, size_t size, uint8_t tag)
{
	return region_grow(region, size, tag, true);
}

bool region_resize(struct region *region, size_t size, uint8_t tag)
{
	if (size > region_usable_size(region))
		return region_grow(region, size, tag, region->witnessed);
	lock_acquire(&pool.lock);
	region_set_tag(reservation_of(region->span.start), region, tag);
	region_shrink_and_unlock(region, region_span_size(size, region->witnessed),
				 region->witnessed ? REGION_CLEARED : REGION_UNEXAMINED);
	return true;
}

void region_populate_tail(const struct region *region, size_t offset)
{
	const struct span tail = { region->span.start + offset,
				   region_usable_size(region) - offset };

	if (sparse_page_is_resident(tail.start - geometry_page()))
		sys_advise(tail, MADV_POPULATE_WRITE);
}

void region_change_space(struct region *region, enum region_space space)
{
	lock_acquire(&pool.lock);
	region_account(region, 0, region->span.size);
	region->space = space;
	region_account(region, region->span.size, 0);
	lock_release(&pool.lock);
}
