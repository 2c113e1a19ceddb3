/* SPDX-License-Identifier: MIT */
/* Describes, accounts for and releases pages, and keeps fresh pages from raising the peak. */
#include "region/change.h"

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "base/probe.h"
#include "base/settings.h"
#include "region/adoption.h"
#include "region/density.h"
#include "region/pressure.h"
#include "region/reclaim.h"
#include "region/unit.h"
#include "uffd/pager.h"

/* Long gaps go back once the footprint is this share past the recent peak, and short ones next. */
#define LONG_GAPS_SLACK_SHARE 16
#define SHORT_GAPS_SLACK_SHARE 8

/* A gap below this share of the heap is short: ordinary churn, which would be faulted in again. */
#define GAP_SHARE 8
#define GAP_MIN (256 * KIB)

/* From this size, undoing the host's advice costs little in proportion, so it is always done. */
#define RESTORE_MIN (32 * MIB)

void change_tag(const struct reservation *reservation, const struct region *region, uint8_t tag)
{
	struct map_entry *entry = reservation_entry(reservation, region->span.start);

	lock_assert_held(&pool.lock);
	ASSERT(reservation == reservation_of(region->span.start));
	if (!region->indexed) {
		*entry = (struct map_entry){ tag, tag ? entry->back : 0 };
		return;
	}
	for (size_t back = 0; back < region->span.size / REGION_GRAIN; back++)
		entry[back] = (struct map_entry){ tag, tag ? (uint8_t)back : 0 };
}

void change_account(const struct region *region, size_t added, size_t removed)
{
	struct zone *zone = reservation_of(region->span.start)->zone;

	lock_assert_held(&pool.lock);
	ASSERT(removed <= zone->by_space[region->space] + added);
	pool.used += added - removed;
	zone->used += added - removed;
	zone->by_space[region->space] += added - removed;
}

void change_follow(struct region *region, struct span untouched, size_t written_before)
{
	struct span units = span_inside(untouched, geometry_unit());

	lock_assert_held(&pool.lock);
	if (units.size < region_large_size())
		return;
	unit_note_unknown(units);
	region->is_followed = true;
	pager_follow(units, reservation_of(units.start)->zone->target, written_before);
}

struct region *change_describe(const struct region_request *request,
			       const struct placement *placement)
{
	const struct reservation *reservation = reservation_of(placement->span.start);
	struct region *region =
		request->may_be_compact ?
			reservation_make_descriptor(reservation, placement->span) :
			reservation_full_descriptor(reservation, placement->span.start);

	lock_assert_held(&pool.lock);
	ASSERT(placement->span.size && !(request->may_be_compact && request->indexed));
	ASSERT(request->may_be_compact ||
	       !reservation_entry(reservation, placement->span.start)->back);
	*region = (struct region){
		.span = placement->span,
		.space = request->space,
		.zeroed = placement->zeroed,
		.is_followed = placement->filling,
		.indexed = request->indexed,
		.has_trailer = request->has_trailer,
		.node = (int16_t)reservation->zone->target->node,
	};
	change_tag(reservation, region,
		   request->tag || request->space < REGION_SPACE_FIRST_PUBLIC ? request->tag :
										REGION_TAG_PLAIN);
	return region;
}

static size_t change_past_peak(size_t resident, size_t slack_share)
{
	return size_excess(resident, pool.recent_peak + size_max(pool.recent_peak / slack_share,
								 CHANGE_PEAK_SLACK_MIN));
}

void change_unlock_after_growth(const struct placement *placement)
{
	const size_t footprint = relaxed_load(&pool.footprint);
	const size_t resident =
		pool.used + size_excess(extent_bytes(EXTENT_DIRTY), placement->gaps_wanted);
	size_t shortest = size_clamp(pool.used / GAP_SHARE, region_large_size(), CHANGE_GAP_MAX);
	size_t long_excess, short_excess, returned;

	pool.peak_used = size_max(pool.peak_used, pool.used);
	pool.recent_peak = size_max(pool.recent_peak, pool.used);
	long_excess = change_past_peak(resident, LONG_GAPS_SLACK_SHARE);
	short_excess = change_past_peak(resident, SHORT_GAPS_SLACK_SHARE);
	/* No gap would have served so large a request, and beside it none is costly to fault in. */
	if (placement->span.size >= CHANGE_GAP_MAX) {
		shortest = GAP_MIN;
		long_excess = size_excess(resident, pool.recent_peak);
	}
	lock_release(&pool.lock);

	if (placement->to_populate.size)
		sys_advise(placement->to_populate, MADV_POPULATE_WRITE);
	if (!placement->fresh)
		return;
	if (footprint > settings.limit)
		reclaim_dirty(footprint - settings.limit, RECLAIM_ANY_PAGES);
	else if (long_excess)
		reclaim_spare(long_excess, shortest);
	returned = size_excess(footprint, relaxed_load(&pool.footprint));
	if (short_excess > returned)
		reclaim_fragments(short_excess - returned);
	PROBE2(region_populate, placement->span.start, placement->span.size);
	pressure_note_fresh(placement->span.size);
}

struct span change_release(struct span span, enum taint taint)
{
	const struct reservation *reservation = span.size ? reservation_of(span.start) : NULL;

	lock_assert_held(&pool.lock);
	if (!reservation || reservation->retired)
		return (struct span){ 0 };
	density_forget(span);
	if (taint == TAINT_SUSPECTED) {
		taint_hold(span);
		return (struct span){ 0 };
	}
	if (settings.cold != NEVER)
		adoption_drop(span);
	if (taint == TAINT_UNKNOWN && span.size >= RESTORE_MIN) {
		sys_restore_defaults(span);
		target_bind(reservation->zone->target, span);
	}
	return extent_add(span, EXTENT_DIRTY);
}
