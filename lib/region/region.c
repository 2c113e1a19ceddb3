/* SPDX-License-Identifier: MIT */
/* Allocates, frees and resizes regions, within the limit and without raising the peak. */
#include "region/region.h"

#include "base/clock.h"
#include "base/geometry.h"
#include "base/message.h"
#include "base/probe.h"
#include "base/settings.h"
#include "base/sys.h"
#include "region/density.h"
#include "region/leftovers.h"
#include "region/loan.h"
#include "region/place.h"
#include "region/pressure.h"
#include "region/reclaim.h"
#include "region/recycle.h"
#include "region/remap.h"
#include "region/retain.h"
#include "region/sparse.h"
#include "region/surplus.h"
#include "region/unit.h"
#include "region/upkeep.h"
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

/* A region larger than this is seldom wanted again soon, and is often mostly untouched. */
#define KEEP_MAX GIB

/* A region of this size costs so much more than undoing a host's advice that all have it undone. */
#define RESTORE_MIN (32 * MIB)

/* What is known of pages that lose their owner. */
enum region_state {
	REGION_UNEXAMINED,
	REGION_CLEARED,
	REGION_SUSPECT,
};

size_t region_large_size(void)
{
	return 2 * geometry_unit();
}

static size_t region_span_size(size_t usable_size, bool witnessed)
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
	resident = pool.used + extent_bytes(EXTENT_DIRTY);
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

	DEEP_REQUIRE(!request->indexed ||
		     (shape.size <= REGION_INDEXED_MAX && !request->witnessed));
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
	if (request->witnessed)
		retain_note_taken(shape.size, size_excess(dirty, extent_bytes(EXTENT_DIRTY)));
	if (request->use != REGION_USE_SPARSE)
		region_watch(region, placement.untouched, 0);
	region_unlock_after_growth(&placement);
	return region;
}

/* Called without the pool's lock, since it may take a while. */
static enum region_state region_examine(const struct region *region, struct span given_up)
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

/*
 * The pages lose their owner, but its accounts are the caller's to settle, and then leftovers_purge()
 * is the caller's to call. Returns the dirty extent that they became part of, if any.
 */
static struct span region_release(struct span span, enum region_state state)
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
		loan_drop(span);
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
	upkeep_note_activity(part.size);
	upkeep_request();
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
	struct region *region = reservation_note(reservation, start);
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

	DEEP_REQUIRE(region->witnessed && size <= region_usable_size(region));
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

	DEEP_REQUIRE(size > region_usable_size(region));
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

/* The dirty extent before @region, if it and any that follows the region make room for @span_size. */
static struct span region_find_slide(const struct region *region, size_t span_size)
{
	const struct reservation *reservation = reservation_of(region->span.start);
	const struct span before = extent_ending_at(region->span.start, EXTENT_DIRTY);
	enum extent_kind kind;

	/* A longer one is better left to whatever fits it best. */
	if (!before.size || before.size >= span_size ||
	    reservation_of(before.start) != reservation ||
	    before.size + region->span.size +
			    extent_starting_at(span_end(region->span), &kind).size <
		    span_size)
		return (struct span){ 0 };
	return before;
}

struct region *region_slide(struct region *region, size_t size, uint8_t tag, bool witnessed)
{
	const struct region_request request = { .space = region->space,
						.tag = tag,
						.witnessed = witnessed };
	const struct span old = region->span, contents = { old.start, region_usable_size(region) };
	const size_t span_size = region_span_size(size, witnessed);
	const enum region_state state = region_examine(region, old);
	struct placement after = { 0 };
	struct region *slid;
	struct span before, more;

	DEEP_REQUIRE(size > contents.size && witnessed >= region->witnessed && !region->indexed);
	lock_acquire(&pool.lock);
	before = region_find_slide(region, span_size);
	more = span_between(span_end(old), before.start + span_size);
	if (!before.size || state == REGION_SUSPECT || region->watched ||
	    !region_fits_limit(span_size) || (more.size && !(after = place_at(more)).span.size)) {
		lock_release(&pool.lock);
		return NULL;
	}
	/* It spans its old place too, until the contents have left that. */
	pool_take(before, before, EXTENT_DIRTY);
	density_forget(old);
	region_set_tag(reservation_of(old.start), region, REGION_TAG_NONE);
	slid = region_describe(&request,
			       &(struct placement){ .span = { before.start, before.size + old.size +
										    more.size } });
	region_account(slid, before.size + more.size, 0);
	region_unlock_after_growth(&after);

	sparse_copy(slid->span.start, contents);
	region_resize(slid, size, tag);
	return slid;
}

static bool region_may_transplant(const struct region *region, const struct extent_shape *shape)
{
	struct span part;

	/* The room that it leaves around itself is mapped. */
	return !region->watched && region_fits_limit(shape->size) && !retain_charge_is_limited() &&
	       !extent_find(shape, EXTENT_DIRTY, &part).size;
}

struct region *region_transplant(struct region *region, size_t size, uint8_t tag, bool witnessed)
{
	const struct region_request request = { .space = region->space,
						.tag = tag,
						.witnessed = witnessed };
	const struct span old = region->span, contents = { old.start, region_usable_size(region) };
	const struct reservation *reservation = reservation_of(old.start);
	const struct extent_shape shape = { region_span_size(size, witnessed), geometry_page(), 0,
					    reservation->zone };
	struct placement placement = { 0 };
	struct region *grown;
	enum region_state state;
	size_t moved;

	DEEP_REQUIRE(size > contents.size && witnessed >= region->witnessed && !region->indexed);
	if (reservation->retired || !recycle_can_move())
		return NULL;
	state = region_examine(region, old);
	lock_acquire(&pool.lock);
	if (state != REGION_SUSPECT && region_may_transplant(region, &shape))
		placement = place_apart(&shape);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return NULL;
	}
	grown = region_describe(&request, &placement);
	region_account(grown, shape.size, old.size);
	region_set_tag(reservation, region, REGION_TAG_NONE);
	density_forget(old);
	/* Or khugepaged would fill the hole that it leaves. */
	unit_advise(old, UNIT_ADVICE_SMALL);
	moved = recycle_contents(old, grown->span.start);
	sparse_copy(grown->span.start + moved, span_between(old.start + moved, span_end(contents)));
	region_release(span_between(old.start + moved, span_end(old)), state);
	recycle_free_emptied((struct span){ old.start, moved });
	region_unlock_after_growth(&placement);
	upkeep_request();
	return grown;
}

void region_populate_tail(const struct region *region, size_t offset)
{
	const struct span tail = { region->span.start + offset,
				   region_usable_size(region) - offset };

	if (!sparse_is_zero((struct span){ tail.start - geometry_page(), geometry_page() }))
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

/* Frees what was a region, whose units @moved have been remapped to somewhere else. */
static void region_release_moved(struct span span, struct span moved, enum region_state state)
{
	const struct reservation *reservation = reservation_of(span.start);

	if (moved.size)
		unit_disown(moved);
	if (reservation->retired)
		return;
	region_release(span_between(span.start, moved.start), state);
	region_release(span_between(span_end(moved), span_end(span)), state);
	if (moved.size) {
		extent_add(moved, EXTENT_CLEAN);
		relaxed_sub(&pool.footprint, moved.size);
	}
}

struct region *region_move(struct region *region, size_t size, uint8_t tag, bool witnessed)
{
	const struct span old = region->span;
	const struct region_request request = { .size = size,
						.space = region->space,
						.use = REGION_USE_UNKNOWN,
						.tag = tag,
						.witnessed = witnessed };
	const struct extent_shape shape = { region_span_size(size, witnessed), geometry_unit(),
					    (uintptr_t)old.start % geometry_unit(),
					    reservation_of(old.start)->zone };
	struct placement placement = { 0 };
	struct span moved, beyond;
	const enum region_state state = region_examine(region, (struct span){ 0 });
	struct region *grown;

	DEEP_REQUIRE(size > region_usable_size(region) && witnessed >= region->witnessed);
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
	if (region->witnessed)
		witness_remove_guards(old);
	moved = state == REGION_SUSPECT ? remap_suspect_contents(old, grown->span.start) :
					  remap_contents(old, grown->span.start);
	region_set_tag(reservation_of(old.start), region, REGION_TAG_NONE);
	region_account(grown, 0, old.size);
	region_release_moved(old, moved, state);

	beyond = span_between(grown->span.start + old.size, span_end(grown->span));
	unit_note_unknown((struct span){ grown->span.start, old.size });
	region_watch(grown, span_common(placement.untouched, beyond), old.size);
	placement.fresh = true;
	if (state == REGION_SUSPECT)
		leftovers_purge();
	region_unlock_after_growth(&placement);
	upkeep_request();
	return grown;
}
