/* SPDX-License-Identifier: MIT */
/* Allocates, frees and resizes regions in place, within the limit and without raising the peak. */
#include "region/region.h"

#include "base/kernel/sys.h"
#include "region/allowance.h"
#include "region/change.h"
#include "region/purge.h"
#include "region/retain.h"
#include "region/sparse.h"
#include "service/service.h"
#include "uffd/pager.h"

/* A short-lived region lets gaps stay: so many times its size, up to this share of the peak. */
#define WANTED_GAPS_TIMES 4
#define WANTED_GAPS_SHARE 2

/* A region larger than this is seldom wanted again soon, and is often mostly untouched. */
#define KEEP_MAX GIB

struct region *region_allocate(const struct region_request *request)
{
	struct extent_shape shape = {
		.size = region_span_size(request->size, request->has_trailer),
		.alignment = size_max(request->alignment, geometry_page()),
	};
	struct placement placement = { 0 };
	struct region *region;
	size_t dirty;

	ASSERT(request->size && request->space != REGION_SPACE_FREE);
	ASSERT(!(request->alignment & (request->alignment - 1)));
	ASSERT(request->tag == REGION_TAG_NONE || request->tag >= REGION_TAG_FIRST_OWNED);
	ASSERT(!request->indexed || (shape.size <= REGION_INDEXED_MAX && !request->has_trailer));
	lock_acquire(&pool.lock);
	dirty = extent_bytes(EXTENT_DIRTY);
	shape.zone = pool_zone(request->target ? request->target : TARGET_ANYWHERE);
	if (shape.zone && pool_fits_limit(shape.size))
		placement = place_anywhere(request, &shape);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return NULL;
	}
	region = change_describe(request, &placement);
	change_account(region, shape.size, 0);
	if (request->is_short_lived && shape.size < CHANGE_GAP_MAX)
		placement.gaps_wanted = size_excess(size_min(WANTED_GAPS_TIMES * shape.size,
							     pool.recent_peak / WANTED_GAPS_SHARE),
						    CHANGE_PEAK_SLACK_MIN);
	if (request->has_trailer)
		retain_note_taken(shape.size, size_excess(dirty, extent_bytes(EXTENT_DIRTY)));
	if (request->use != REGION_USE_SPARSE)
		change_follow(region, placement.untouched, 0);
	change_unlock_after_growth(&placement);
	return region;
}

/* Unmaps what exceeds the quota, starting with @excess bytes of the newly freed @extent. */
static void region_drop_excess(struct span extent, size_t excess)
{
	if (!excess)
		return;
	retain_note_dropped(reclaim_charge(extent, excess));
	/* The quota shrinks with the heap, so earlier frees may exceed it now. */
	while ((excess = retain_excess()) >= geometry_unit()) {
		const size_t dropped = reclaim_charge(extent_largest(NULL, EXTENT_DIRTY), excess);

		retain_note_dropped(dropped);
		if (!dropped)
			return;
	}
}

/* Frees @part of @region. If that is the whole region, its descriptor goes too. */
static void region_release_and_unlock(const struct region *region, struct span part,
				      enum taint taint)
{
	const bool is_block = region->space == REGION_SPACE_MALLOC && !region->indexed;
	/* A managed heap paces its own frees, so it has an allowance only without a thread. */
	const bool has_allowance =
		region->space == REGION_SPACE_MALLOC || relaxed_load(&service.obstacle);
	const bool trims = region->space == REGION_SPACE_MALLOC && retain_tuning.trims_on_free;
	struct span extent;

	change_account(region, 0, part.size);
	extent = change_release(part, taint);
	if (extent.size && taint == TAINT_NONE)
		region_drop_excess(extent, retain_note_freed_with_trailer(part.size));
	else if (extent.size && is_block)
		reclaim_charge(extent, retain_note_freed(part.size, extent.size));
	if (taint == TAINT_SUSPECTED)
		taint_scrub_held();
	if (has_allowance)
		allowance_review();
	lock_release(&pool.lock);

	if (trims && extent.size >= geometry_unit())
		reclaim_spare(SIZE_MAX, geometry_unit());
	else if (taint == TAINT_UNKNOWN &&
		 (part.size > KEEP_MAX ||
		  (part.size >= region_large_size() && reclaim_address_space_is_limited())))
		reclaim_spare(part.size, geometry_unit());
	purge_note_activity(part.size);
	purge_request();
}

static struct region_freed region_free_and_unlock(struct region *region, enum taint taint)
{
	const struct span span = region->span;
	const size_t usable_size = region_usable_size(region);

	ASSERT(region->space != REGION_SPACE_FREE);
	if (region->is_followed)
		pager_forget(span);
	change_tag(reservation_of(span.start), region, REGION_TAG_NONE);
	region_release_and_unlock(region, span, taint);
	return (struct region_freed){ usable_size, taint == TAINT_NONE };
}

void region_free_examined(struct region *region, enum taint taint)
{
	ASSERT(region->has_trailer == (taint != TAINT_UNKNOWN));
	lock_acquire(&pool.lock);
	region_free_and_unlock(region, taint);
}

void region_free(struct region *region)
{
	region_free_examined(region, taint_examine(region, region->span));
}

struct region_freed region_free_tagged(char *start, uint8_t tag)
{
	const struct reservation *reservation = reservation_of(start);
	struct region *region = reservation_region(reservation, start);
	const enum taint taint = taint_examine(region, region->span);

	lock_acquire(&pool.lock);
	if (reservation_entry(reservation, start)->tag == tag)
		return region_free_and_unlock(region, taint);
	lock_release(&pool.lock);
	return (struct region_freed){ 0 };
}

static void region_shrink_and_unlock(struct region *region, size_t span_size, enum taint taint)
{
	struct span tail = span_between(region->span.start + span_size, span_end(region->span));

	ASSERT(!region->indexed && span_size && span_size <= region->span.size);
	if (region->is_followed && tail.size)
		pager_forget(tail);
	region->span.size = span_size;
	region_release_and_unlock(region, tail, taint);
}

bool region_shrink_if_tainted(struct region *region, size_t size)
{
	const struct span trailer = { region->span.start + region_span_size(size, false),
				      region_trailer_size() };

	ASSERT(region->has_trailer && size <= region_usable_size(region));
	if (taint_examine(region, span_between(trailer.start, span_end(region->span))) ==
	    TAINT_NONE)
		return false;
	lock_acquire(&pool.lock);
	/* If no new trailer can be mapped, the region keeps its size until it is freed. */
	if (taint_scrub(trailer))
		lock_release(&pool.lock);
	else
		region_shrink_and_unlock(region, region_span_size(size, true), TAINT_SUSPECTED);
	return true;
}

bool region_grow(struct region *region, size_t size, uint8_t tag, bool has_trailer)
{
	const struct reservation *reservation = reservation_of(region->span.start);
	const struct span more = span_between(
		span_end(region->span), region->span.start + region_span_size(size, has_trailer));
	struct placement placement = { 0 };

	ASSERT(size > region_usable_size(region) && has_trailer >= region->has_trailer);
	ASSERT(!region->indexed);
	lock_acquire(&pool.lock);
	if (!reservation->retired && pool_fits_limit(more.size))
		placement = place_at(more);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return false;
	}
	change_tag(reservation, region, tag);
	change_follow(region, placement.untouched, region->span.size);
	region->span.size += more.size;
	region->has_trailer = has_trailer;
	change_account(region, more.size, 0);
	change_unlock_after_growth(&placement);
	return true;
}

bool region_resize(struct region *region, size_t size, uint8_t tag)
{
	if (size > region_usable_size(region))
		return region_grow(region, size, tag, region->has_trailer);
	lock_acquire(&pool.lock);
	change_tag(reservation_of(region->span.start), region, tag);
	region_shrink_and_unlock(region, region_span_size(size, region->has_trailer),
				 region->has_trailer ? TAINT_NONE : TAINT_UNKNOWN);
	return true;
}

void region_populate_tail(const struct region *region, size_t offset)
{
	const struct span tail = { region->span.start + offset,
				   region_usable_size(region) - offset };

	ASSERT(offset && offset <= region_usable_size(region));
	if (sparse_page_is_resident(tail.start - geometry_page()))
		sys_advise(tail, MADV_POPULATE_WRITE);
}

void region_change_space(struct region *region, enum region_space space)
{
	lock_acquire(&pool.lock);
	change_account(region, 0, region->span.size);
	region->space = space;
	change_account(region, region->span.size, 0);
	lock_release(&pool.lock);
}
