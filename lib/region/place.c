/* SPDX-License-Identifier: MIT */
/*
 * Population policy. Pages that are already resident come first. Fresh ones come from the frontier
 * if they are sure to be written, and otherwise on small pages that cost nothing until they are.
 */
#include "region/place.h"

#include "base/counters.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "base/threads/role.h"
#include "region/density.h"
#include "region/frontier.h"
#include "region/purge.h"
#include "region/recycle.h"
#include "region/retain.h"
#include "region/surplus.h"
#include "region/unit.h"
#include "uffd/pager.h"

/* Past this size, zeroing used pages could cost far more than the program will ever touch. */
#define ZEROING_MAX (32 * MIB)

#define PROBE_MIN (320 * KIB)

/* Whether the room that place_apart() leaves around a region has turned out to be resident. */
static bool gaps_are_locked;

static void place_count_fresh(size_t size)
{
	counter_add(COUNTER_FRESH_BYTES, size);
	purge_note_activity(size);
	surplus_note_taken(size);
}

static struct placement place_claimed(struct claim claim)
{
	if (claim.clean.size) {
		unit_advise(claim.clean, UNIT_ADVICE_SMALL);
		unit_note_use(claim.clean);
		place_count_fresh(claim.clean.size);
	}
	return (struct placement){
		.span = claim.span,
		.untouched = claim.clean,
		.fresh = claim.clean.size,
		.zeroed = claim.clean.size == claim.span.size,
	};
}

struct placement place_at(struct span span)
{
	return place_claimed(pool_claim_at(span));
}

/* A malloc heap that is small, as most preforked workers' are, would waste most of a huge page. */
static bool place_may_run_ahead(const struct region_request *request, const struct zone *zone)
{
	return (request->space != REGION_SPACE_MALLOC || purge_heap_is_large()) &&
	       frontier_is_open(zone);
}

static bool place_suits_frontier(const struct region_request *request,
				 const struct extent_shape *shape)
{
	struct span part, hole;

	/* The little that Fallow's own threads allocate is no sign of growth. */
	if (role_current != ROLE_HOST)
		return false;
	if (request->use == REGION_USE_SPARSE || shape->size >= region_large_size() ||
	    shape->phase ||
	    shape->alignment >
		    (request->use == REGION_USE_DENSE ? geometry_unit() : geometry_page()) ||
	    !place_may_run_ahead(request, shape->zone))
		return false;
	/* Holes too small ever to join the frontier are used up first, to keep the heap compact. */
	hole = extent_find(shape, EXTENT_CLEAN, &part);
	if (hole.size && !span_inside(hole, geometry_unit()).size)
		return false;
	/* A heap of a few large blocks has yet to show that it grows. */
	if (hole.size && !shape->zone->taken_bytes && (uintptr_t)hole.start % geometry_unit())
		return false;
	return request->use == REGION_USE_DENSE || density_spend(request, shape->size);
}

/* A dirty extent that is too short by itself may run on into a clean one. */
static struct claim place_astride(const struct extent_shape *shape)
{
	struct span largest = extent_largest(shape->zone, EXTENT_DIRTY);
	struct claim claim = { 0 };
	struct span part, before;

	if (largest.size >= shape->size / 2)
		claim = pool_claim_at((struct span){ largest.start, shape->size });
	if (claim.span.size)
		return claim;
	part = extent_find(shape, EXTENT_CLEAN, &part);
	before = extent_ending_at(part.size ? part.start : pool_end(shape->zone), EXTENT_DIRTY);
	return before.size ? pool_claim_at((struct span){ before.start, shape->size }) : claim;
}

/*
 * Puts a large block's clean pages on huge ones. The rest of its last unit goes with them, unless the block's
 * end is to stay on small pages, for the sample that will earn the next block its own.
 */
static void place_on_huge_pages(const struct region_request *request, struct span clean,
				const struct target *target)
{
	char *huge_end = span_end(clean);
	struct span units;

	if (density_runs_short(request->size)) {
		const struct span probe = span_common(
			clean, span_between(address_down(huge_end - PROBE_MIN, geometry_unit()),
					    huge_end));

		unit_advise(probe, UNIT_ADVICE_SMALL);
		density_observe(request, probe);
		huge_end = probe.start;
	} else {
		const struct span rest = pool_claim_rest_of_unit(huge_end);

		if (rest.size)
			extent_add(rest, EXTENT_DIRTY);
		huge_end = span_end(rest);
	}
	units = span_inside(span_between(clean.start, huge_end), geometry_unit());
	place_count_fresh(clean.size);
	if (units.size)
		unit_advise(units, UNIT_ADVICE_HUGE);
	unit_note_use(clean);
	/* The program will be in the first unit before the pager could be. */
	if (units.size > geometry_unit() && pager_has_time(target))
		pager_fill(span_between(units.start + geometry_unit(), span_end(units)), target);
}

static bool place_may_recycle(const struct region_request *request,
			      const struct extent_shape *shape)
{
	/* Pages are wasted on a block that is not filled, and one with a phase is about to get its own. */
	return request->use == REGION_USE_UNKNOWN && shape->size > geometry_unit() &&
	       shape->size < DENSITY_REGION_MAX && shape->alignment == geometry_page() &&
	       role_current == ROLE_HOST && !density_is_doubted(request) &&
	       recycle_is_possible(shape->zone);
}

static struct claim place_claim_clean(const struct region_request *request,
				      const struct extent_shape *shape, bool recycles)
{
	struct extent_shape wanted = *shape;
	struct claim claim = { 0 };
	struct span source;

	if (request->use == REGION_USE_UNKNOWN && (recycles || !request->prefer_zeroed) &&
	    shape->alignment == geometry_page())
		claim = place_astride(shape);
	if (recycles)
		wanted.alignment = geometry_unit();
	if (!claim.span.size)
		claim = pool_claim_clean(&wanted, &source);
	if (recycles && claim.clean.size)
		recycle_into(&claim, shape->zone);
	return claim;
}

static struct placement place_on_clean(const struct region_request *request,
				       const struct extent_shape *shape, bool recycles)
{
	const struct claim claim = place_claim_clean(request, shape, recycles);

	if (request->use != REGION_USE_UNKNOWN || !claim.clean.size ||
	    shape->size >= DENSITY_REGION_MAX)
		return place_claimed(claim);

	/* Whoever asks for whole pages may be about to pin them, which a pending fill can refuse. */
	if (shape->size >= geometry_unit() && claim.clean.size >= geometry_unit() / 2 &&
	    !request->prefer_zeroed && request->alignment < geometry_page() &&
	    settings.huge_pages && place_may_run_ahead(request, shape->zone) &&
	    density_spend(request, claim.clean.size)) {
		place_on_huge_pages(request, claim.clean, shape->zone->target);
		return (struct placement){ .span = claim.span, .fresh = true, .filling = true };
	}
	density_observe(request, claim.clean);
	return place_claimed(claim);
}

struct placement place_apart(const struct extent_shape *shape)
{
	struct extent_shape wide = *shape;
	struct span source;
	struct claim claim;

	if (gaps_are_locked)
		return (struct placement){ 0 };
	wide.size *= 3;
	claim = pool_claim_clean(&wide, &source);
	if (!claim.span.size)
		return (struct placement){ 0 };
	/* After mlockall() they are resident, and the kernel refuses this. */
	gaps_are_locked =
		sys_advise((struct span){ claim.span.start, geometry_page() }, MADV_DONTNEED);
	extent_add((struct span){ claim.span.start, shape->size }, EXTENT_CLEAN);
	claim.span = claim.clean = (struct span){ claim.span.start + shape->size, shape->size };
	extent_add((struct span){ span_end(claim.span), shape->size }, EXTENT_CLEAN);
	relaxed_sub(&pool.footprint, 2 * shape->size);
	return place_claimed(claim);
}

static bool place_may_reuse(const struct region_request *request, size_t size)
{
	if (!request->prefer_zeroed)
		return true;
	return request->use != REGION_USE_SPARSE && (size < ZEROING_MAX || retain_covers(size));
}

struct placement place_anywhere(const struct region_request *request,
				const struct extent_shape *shape)
{
	struct placement placement = { 0 };

	if (request->use == REGION_USE_UNKNOWN)
		density_sample(request);
	if (place_may_reuse(request, shape->size))
		placement = place_claimed(pool_claim_dirty(shape));
	if (placement.span.size)
		return placement;
	if (place_may_recycle(request, shape))
		return place_on_clean(request, shape, true);
	if (place_suits_frontier(request, shape)) {
		const struct claim claim =
			frontier_take(shape, !request->prefer_zeroed, &placement.to_populate);

		if (claim.span.size) {
			placement.span = claim.span;
			placement.fresh = true;
			placement.zeroed = claim.clean.size == claim.span.size;
			place_count_fresh(claim.clean.size);
			purge_request();
			return placement;
		}
	}
	return place_on_clean(request, shape, false);
}
