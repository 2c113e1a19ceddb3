/* SPDX-License-Identifier: MIT */
/*
 * Prefers pages that are already resident. Fresh ones come from the prefault window if they are
 * sure to be written, and otherwise are small pages that cost nothing until they are written.
 */
#include "region/place.h"

#include "base/counters.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "base/threads/role.h"
#include "region/allowance.h"
#include "region/density.h"
#include "region/prefault.h"
#include "region/purge.h"
#include "region/recycle.h"
#include "region/retain.h"
#include "region/unit.h"
#include "uffd/pager.h"

/* Past this size, zeroing used pages could cost far more than the program will ever touch. */
#define ZEROING_MAX (32 * MIB)

/* The least that stays on small pages at the end of a large block, to be sampled. */
#define SAMPLE_MIN (320 * KIB)

static void place_count_fresh(size_t size)
{
	counter_add(COUNTER_FRESH_BYTES, size);
	purge_note_activity(size);
	allowance_note_taken(size);
}

/* Leaves the clean part of @taken on small pages. */
static struct placement place_on_small_pages(struct taken taken)
{
	if (taken.clean.size) {
		unit_advise(taken.clean, UNIT_ADVICE_SMALL);
		unit_note_use(taken.clean);
		place_count_fresh(taken.clean.size);
	}
	return (struct placement){
		.span = taken.span,
		.untouched = taken.clean,
		.fresh = taken.clean.size,
		.zeroed = taken.clean.size == taken.span.size,
	};
}

struct placement place_at(struct span span)
{
	return place_on_small_pages(take_at(span));
}

/* A malloc heap that is small, as most preforked workers' are, would waste most of a huge page. */
static bool place_may_run_ahead(const struct region_request *request, const struct zone *zone)
{
	return (request->space != REGION_SPACE_MALLOC || purge_heap_is_large()) &&
	       prefault_is_open(zone);
}

static bool place_suits_window(const struct region_request *request,
			       const struct extent_shape *shape)
{
	struct span part, hole;

	/* The little that Fallow's own threads allocate is no sign of growth. */
	if (role_current != ROLE_HOST && request->space == REGION_SPACE_MALLOC)
		return false;
	if (request->use == REGION_USE_SPARSE || shape->size >= region_large_size() ||
	    shape->phase ||
	    shape->alignment >
		    (request->use == REGION_USE_DENSE ? geometry_unit() : geometry_page()) ||
	    !place_may_run_ahead(request, shape->zone))
		return false;
	/* Holes too small ever to join the window are used up first, to keep the heap compact. */
	hole = extent_find(shape, EXTENT_CLEAN, &part);
	if (hole.size && !span_inside(hole, geometry_unit()).size)
		return false;
	/* A heap of a few large blocks has yet to show that it grows. */
	if (hole.size && !shape->zone->taken_bytes && (uintptr_t)hole.start % geometry_unit())
		return false;
	return request->use == REGION_USE_DENSE || density_spend(request, shape->size);
}

/* Takes a dirty extent that is too short by itself, with the free pages that follow it. */
static struct taken place_astride(const struct extent_shape *shape)
{
	struct span largest = extent_largest(shape->zone, EXTENT_DIRTY);
	struct taken taken = { 0 };
	struct span clean, part, before;

	if (largest.size >= shape->size / 2)
		taken = take_at((struct span){ largest.start, shape->size });
	if (taken.span.size)
		return taken;
	clean = extent_find(shape, EXTENT_CLEAN, &part);
	before = extent_ending_at(clean.size ? clean.start : take_growth_point(shape->zone),
				  EXTENT_DIRTY);
	return before.size ? take_at((struct span){ before.start, shape->size }) : taken;
}

/* Keeps the end of @clean on small pages, for a sample to earn more credit. Returns its start. */
static char *place_sample_at_end(const struct region_request *request, struct span clean)
{
	char *const start = address_down(span_end(clean) - SAMPLE_MIN, geometry_unit());
	const struct span sample = span_common(clean, span_between(start, span_end(clean)));

	unit_advise(sample, UNIT_ADVICE_SMALL);
	density_observe(request, sample);
	return sample.start;
}

/* Puts a large block's @clean pages on huge pages, with any clean rest of its last unit. */
static void place_on_huge_pages(const struct region_request *request, struct span clean,
				const struct target *target)
{
	const bool needs_sample = density_runs_short(request->size);
	const struct span rest_of_unit =
		needs_sample ? (struct span){ 0 } : take_rest_of_unit(span_end(clean));
	char *const huge_end =
		needs_sample ? place_sample_at_end(request, clean) : span_end(rest_of_unit);
	const struct span huge_units =
		span_inside(span_between(clean.start, huge_end), geometry_unit());

	if (rest_of_unit.size)
		extent_add(rest_of_unit, EXTENT_DIRTY);
	place_count_fresh(clean.size);
	if (huge_units.size)
		unit_advise(huge_units, UNIT_ADVICE_HUGE);
	unit_note_use(clean);
	/* The program will be in the first unit before the pager could be. */
	if (huge_units.size > geometry_unit() && pager_has_time(target))
		pager_fill(span_between(huge_units.start + geometry_unit(), span_end(huge_units)),
			   target);
}

static bool place_may_recycle(const struct region_request *request,
			      const struct extent_shape *shape)
{
	/* Pages are wasted on a sparse block, and a region aligned for remapping brings its own. */
	return request->use == REGION_USE_UNKNOWN && shape->size > geometry_unit() &&
	       shape->size < DENSITY_REGION_MAX && shape->alignment == geometry_page() &&
	       role_current == ROLE_HOST && !density_is_sparse(request) &&
	       recycle_is_possible(shape->zone);
}

static struct taken place_take_clean(const struct region_request *request,
				     const struct extent_shape *shape, bool recycles)
{
	struct extent_shape wanted = *shape;
	struct taken taken = { 0 };
	struct span source;

	if (request->use == REGION_USE_UNKNOWN && (recycles || !request->prefer_zeroed) &&
	    shape->alignment == geometry_page())
		taken = place_astride(shape);
	if (recycles)
		wanted.alignment = geometry_unit();
	if (!taken.span.size)
		taken = take_clean(&wanted, &source);
	if (recycles && taken.clean.size)
		recycle_into(&taken, shape->zone);
	return taken;
}

static struct placement place_on_clean(const struct region_request *request,
				       const struct extent_shape *shape, bool recycles)
{
	const struct taken taken = place_take_clean(request, shape, recycles);

	if (request->use != REGION_USE_UNKNOWN || !taken.clean.size ||
	    shape->size >= DENSITY_REGION_MAX)
		return place_on_small_pages(taken);

	/* Whoever asks for whole pages may pin them next, which a pending fill can refuse. */
	if (shape->size >= geometry_unit() && taken.clean.size >= geometry_unit() / 2 &&
	    !request->prefer_zeroed && request->alignment < geometry_page() &&
	    settings.huge_pages && place_may_run_ahead(request, shape->zone) &&
	    density_spend(request, taken.clean.size)) {
		place_on_huge_pages(request, taken.clean, shape->zone->target);
		return (struct placement){ .span = taken.span, .fresh = true, .filling = true };
	}
	density_observe(request, taken.clean);
	return place_on_small_pages(taken);
}

struct placement place_apart(const struct extent_shape *shape)
{
	/* After mlockall() margins are resident, and the kernel refuses to discard one. */
	static bool margins_are_resident;
	const size_t size = shape->size;
	struct extent_shape with_margins = *shape;
	struct span source, before, middle;

	lock_assert_held(&pool.lock);
	with_margins.size = 3 * size;
	if (margins_are_resident)
		return (struct placement){ 0 };
	before = (struct span){ take_clean(&with_margins, &source).span.start, size };
	if (!before.start)
		return (struct placement){ 0 };
	middle = (struct span){ span_end(before), size };
	margins_are_resident =
		sys_advise((struct span){ before.start, geometry_page() }, MADV_DONTNEED);
	extent_add(before, EXTENT_CLEAN);
	extent_add((struct span){ span_end(middle), size }, EXTENT_CLEAN);
	relaxed_sub(&pool.footprint, 2 * size);
	return place_on_small_pages((struct taken){ middle, middle });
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

	lock_assert_held(&pool.lock);
	ASSERT(shape->size >= request->size && shape->size % geometry_page() == 0);
	if (request->use == REGION_USE_UNKNOWN)
		density_sample(request);
	if (place_may_reuse(request, shape->size))
		placement = place_on_small_pages(take_dirty(shape));
	if (placement.span.size)
		return placement;
	if (place_may_recycle(request, shape))
		return place_on_clean(request, shape, true);
	if (place_suits_window(request, shape)) {
		const struct taken taken =
			prefault_take(shape, !request->prefer_zeroed, &placement.to_populate);

		if (taken.span.size) {
			placement.span = taken.span;
			placement.fresh = true;
			placement.zeroed = taken.clean.size == taken.span.size;
			place_count_fresh(taken.clean.size);
			purge_request();
			return placement;
		}
	}
	return place_on_clean(request, shape, false);
}
