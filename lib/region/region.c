/* SPDX-License-Identifier: MIT */
/* Allocates, frees and resizes regions, within the limit and without raising the peak. */
#include "region/region.h"

#include "base/clock.h"
#include "base/geometry.h"
#include "base/message.h"
#include "base/probe.h"
#include "base/settings.h"
#include "base/sys.h"
#include "region/loan.h"
#include "region/place.h"
#include "region/pressure.h"
#include "region/reclaim.h"
#include "region/remap.h"
#include "region/unit.h"
#include "region/upkeep.h"
#include "uffd/pager.h"

/* Dirty pages that fit nothing may carry the footprint this far past the recent peak. */
#define PEAK_SLACK_SHARE 16
#define PEAK_SLACK_MIN (4 * MIB)

/* Dirty gaps shorter than this are a heap's ordinary churn, and would only be faulted in again. */
#define GAP_SHARE 8
#define GAP_MIN (256 * KIB)
#define GAP_MAX (32 * MIB)

/* A region larger than this is seldom wanted again soon, and is often mostly untouched. */
#define KEEP_MAX GIB

/* The C library unmaps every block of this size, so hosts free them with their advice still on. */
#define RESTORE_MIN (32 * MIB)

size_t region_large_size(void)
{
	return 2 * geometry_unit();
}

static void region_set_tag(const struct reservation *reservation, const struct region *region,
			   uint8_t tag)
{
	struct map_entry *entry = reservation_entry(reservation, region->span.start);
	size_t count = region->indexed ? region->span.size / REGION_GRAIN : 1;

	for (size_t back = 0; back < count; back++)
		entry[back] = (struct map_entry){ tag, tag ? (uint8_t)back : 0 };
}

static bool region_fits_limit(size_t more)
{
	return more <= size_excess(settings.limit, pool.used);
}

static void region_account(const struct region *region, size_t added, size_t removed)
{
	struct zone *zone = reservation_of(region->span.start)->zone;

	pool.used += added - removed;
	zone->used += added - removed;
	zone->by_space[region->space] += added - removed;
}

/* Ends a change that took more pages: drops the lock, and makes up for any that were fresh. */
static void region_unlock_after_growth(const struct placement *placement)
{
	size_t footprint = relaxed_load(&pool.footprint);
	size_t shortest = size_clamp(pool.used / GAP_SHARE, region_large_size(), GAP_MAX);
	size_t slack, over_peak, over_limit = size_excess(footprint, settings.limit);

	pool.peak_used = size_max(pool.peak_used, pool.used);
	pool.recent_peak = size_max(pool.recent_peak, pool.used);
	slack = size_max(pool.recent_peak / PEAK_SLACK_SHARE, PEAK_SLACK_MIN);
	/* No gap would have served so large a request, and beside it none is costly to fault in. */
	if (placement->span.size >= GAP_MAX) {
		shortest = GAP_MIN;
		slack = 0;
	}
	over_peak = size_excess(pool.used + extent_bytes(EXTENT_DIRTY), pool.recent_peak + slack);
	lock_release(&pool.lock);

	if (placement->to_populate.size)
		sys_advise(placement->to_populate, MADV_POPULATE_WRITE);
	if (placement->fresh && over_limit)
		reclaim_dirty(over_limit, RECLAIM_ANY_PAGES);
	else if (placement->fresh && over_peak)
		reclaim_dirty(over_peak, shortest);
	if (!placement->fresh)
		return;
	PROBE2(region_populate, placement->span.start, placement->span.size);
	pressure_note_fresh(placement->span.size);
}

/* Has the pager follow @untouched, if it is long enough to hold a probe and a window. */
static void region_watch(struct region *region, struct span untouched, size_t written_before)
{
	struct span units = span_inside(untouched, geometry_unit());

	if (units.size < region_large_size())
		return;
	unit_note_unknown(units);
	region->watched = true;
	pager_watch(units, reservation_of(units.start)->zone->target, written_before);
}

static struct region *region_describe(const struct region_request *request,
				      const struct placement *placement)
{
	const struct reservation *reservation = reservation_of(placement->span.start);
	struct region *region = reservation_note(reservation, placement->span.start);

	*region = (struct region){
		.span = placement->span,
		.space = request->space,
		.zeroed = placement->zeroed,
		.watched = placement->filling,
		.indexed = request->indexed,
		.node = (int16_t)reservation->zone->target->node,
	};
	region_set_tag(reservation, region, request->tag);
	return region;
}

struct region *region_allocate(const struct region_request *request)
{
	struct extent_shape shape = {
		.size = align_up(request->size, geometry_page()),
		.alignment = size_max(request->alignment, geometry_page()),
	};
	struct placement placement = { 0 };
	struct region *region;

	DEEP_REQUIRE(!request->indexed || shape.size <= REGION_INDEXED_MAX);
	lock_acquire(&pool.lock);
	shape.zone = zone_for(request->target ? request->target : TARGET_ANYWHERE);
	if (shape.zone && region_fits_limit(shape.size))
		placement = place_anywhere(request, &shape);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return NULL;
	}
	region = region_describe(request, &placement);
	region_account(region, shape.size, 0);
	if (request->use != REGION_USE_SPARSE)
		region_watch(region, placement.untouched, 0);
	region_unlock_after_growth(&placement);
	return region;
}

/* The pages lose their owner, but its accounts are the caller's to settle. */
static void region_release(const struct reservation *reservation, struct span span)
{
	if (!span.size || reservation->retired)
		return;
	if (settings.cold != NEVER)
		loan_drop(span);
	if (span.size >= RESTORE_MIN) {
		sys_restore_defaults(span);
		target_bind(reservation->zone->target, span);
	}
	extent_add(span, EXTENT_DIRTY);
}

static void region_unlock_after_freeing(size_t size)
{
	lock_release(&pool.lock);
	if (size > KEEP_MAX || (size >= region_large_size() && reclaim_address_space_is_limited()))
		reclaim_dirty(size, geometry_unit());
	upkeep_note_activity(size);
	upkeep_request();
}

static size_t region_free_and_unlock(const struct reservation *reservation, struct region *region)
{
	struct span span = region->span;

	if (region->watched)
		pager_forget(span);
	region_set_tag(reservation, region, REGION_TAG_NONE);
	region_account(region, 0, span.size);
	region_release(reservation, span);
	region_unlock_after_freeing(span.size);
	return span.size;
}

void region_free(struct region *region)
{
	lock_acquire(&pool.lock);
	region_free_and_unlock(reservation_of(region->span.start), region);
}

size_t region_free_tagged(char *start, uint8_t tag)
{
	const struct reservation *reservation = reservation_of(start);

	lock_acquire(&pool.lock);
	if (reservation_entry(reservation, start)->tag == tag)
		return region_free_and_unlock(reservation, reservation_note(reservation, start));
	lock_release(&pool.lock);
	return 0;
}

static void region_shrink_and_unlock(const struct reservation *reservation, struct region *region,
				     size_t size)
{
	struct span tail = span_between(region->span.start + size, span_end(region->span));

	if (region->watched && tail.size)
		pager_forget(tail);
	region->span.size = size;
	region_account(region, 0, tail.size);
	region_release(reservation, tail);
	region_unlock_after_freeing(tail.size);
}

bool region_resize(struct region *region, size_t size, uint8_t tag)
{
	const struct reservation *reservation = reservation_of(region->span.start);
	struct placement placement = { 0 };
	struct span more;

	size = align_up(size, geometry_page());
	more = span_between(span_end(region->span), region->span.start + size);
	lock_acquire(&pool.lock);
	if (!more.size) {
		region_set_tag(reservation, region, tag);
		region_shrink_and_unlock(reservation, region, size);
		return true;
	}
	if (!reservation->retired && region_fits_limit(more.size))
		placement = place_at(more);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return false;
	}
	region_set_tag(reservation, region, tag);
	region_watch(region, placement.untouched, region->span.size);
	region->span.size = size;
	region_account(region, more.size, 0);
	region_unlock_after_growth(&placement);
	return true;
}

void region_change_space(struct region *region, enum region_space space)
{
	lock_acquire(&pool.lock);
	region_account(region, 0, region->span.size);
	region->space = space;
	region_account(region, region->span.size, 0);
	lock_release(&pool.lock);
}

/* Frees what was a region, whose units @moved have been remapped to somewhere else. */
static void region_release_moved(struct span span, struct span moved)
{
	const struct reservation *reservation = reservation_of(span.start);

	if (moved.size)
		unit_disown(moved);
	if (reservation->retired)
		return;
	region_release(reservation, span_between(span.start, moved.start));
	region_release(reservation, span_between(span_end(moved), span_end(span)));
	if (moved.size) {
		extent_add(moved, EXTENT_CLEAN);
		relaxed_sub(&pool.footprint, moved.size);
	}
}

struct region *region_move(struct region *region, size_t size, uint8_t tag)
{
	const struct span old = region->span;
	const struct region_request request = { .space = region->space,
						.use = REGION_USE_UNKNOWN,
						.tag = tag };
	const struct extent_shape shape = { align_up(size, geometry_page()), geometry_unit(),
					    (uintptr_t)old.start % geometry_unit(),
					    reservation_of(old.start)->zone };
	struct placement placement = { 0 };
	struct span moved, beyond;
	struct region *grown;

	lock_acquire(&pool.lock);
	if (region_fits_limit(shape.size - old.size) && !loan_covers_any(old))
		placement = place_anywhere(&request, &shape);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return NULL;
	}
	if (region->watched)
		pager_forget(old);
	grown = region_describe(&request, &placement);
	region_account(grown, shape.size, 0);

	/* The lock stays held: between the two steps a fork would find units that are not there. */
	moved = remap_contents(old, grown->span.start);
	region_set_tag(reservation_of(old.start), region, REGION_TAG_NONE);
	region_account(grown, 0, old.size);
	region_release_moved(old, moved);

	beyond = span_between(grown->span.start + old.size, span_end(grown->span));
	unit_note_unknown((struct span){ grown->span.start, old.size });
	region_watch(grown, span_common(placement.untouched, beyond), old.size);
	placement.fresh = true;
	region_unlock_after_growth(&placement);
	upkeep_request();
	return grown;
}
