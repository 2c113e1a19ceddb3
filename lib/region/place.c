/* SPDX-License-Identifier: MIT */
/*
 * Population policy. Pages that are already resident come first. Fresh ones come from the frontier
 * if they are sure to be written, and otherwise on small pages that cost nothing until they are.
 */
#include "region/place.h"

#include "base/counters.h"
#include "base/geometry.h"
#include "region/frontier.h"
#include "region/unit.h"
#include "region/upkeep.h"
#include "uffd/pager.h"

/* Past this size, zeroing used pages could cost far more than the program will ever touch. */
#define ZEROING_MAX (32 * MIB)

#define SAMPLE_EVERY (256 * KIB)
#define GRANT_MIN (4 * MIB)
#define GRANT_SHARE 4

/*
 * A middle-sized block may be a buffer that is filled or a stack that is barely touched, and is too
 * small to watch. So the pager samples some, and each dense one earns credit at the frontier.
 */
static struct {
	size_t credit;
	size_t last_grant;
	size_t unsampled;
	struct span previous;
} middling;

static bool place_spend_credit(size_t size)
{
	enum pager_verdict verdict =
		middling.credit < size ? pager_take_verdict() : PAGER_VERDICT_NONE;

	if (verdict == PAGER_VERDICT_SPARSE)
		middling.last_grant = 0;
	if (verdict == PAGER_VERDICT_DENSE) {
		middling.last_grant = size_max(
			size_min(2 * middling.last_grant, pool.used / GRANT_SHARE), GRANT_MIN);
		middling.credit += middling.last_grant;
		middling.previous.size = 0;
	}
	if (middling.credit < size)
		return false;
	middling.credit -= size;
	return true;
}

/* By the time of the next block, a program that fills its blocks has filled the previous one. */
static void place_sample_previous(struct span span)
{
	middling.unsampled += span.size;
	if (middling.previous.size && middling.unsampled >= SAMPLE_EVERY) {
		pager_sample(middling.previous);
		middling.unsampled = 0;
	}
	middling.previous = span;
}

static void place_count_fresh(size_t size)
{
	counter_add(COUNTER_FRESH_BYTES, size);
	upkeep_note_activity(size);
}

static struct placement place_claimed(struct claim claim)
{
	if (claim.clean.size) {
		unit_advise(claim.clean, UNIT_ADVICE_SMALL);
		unit_note_use(claim.clean);
		place_count_fresh(claim.clean.size);
	}
	return (struct placement){ claim.span, claim.clean, claim.clean.size == claim.span.size };
}

struct placement place_at(struct span span)
{
	return place_claimed(pool_claim_at(span));
}

static struct placement place_on_dirty(const struct region_request *request,
				       const struct extent_shape *shape)
{
	struct claim claim = pool_claim_dirty(shape);
	struct span largest;

	if (claim.span.size || shape->size < region_large_size() || request->prefer_zeroed ||
	    shape->alignment > geometry_page())
		return place_claimed(claim);
	/* A large block that finds much of itself resident, and room beyond, needs only the rest. */
	largest = extent_largest(EXTENT_DIRTY);
	if (largest.size < shape->size / 4)
		return (struct placement){ 0 };
	return place_at((struct span){ largest.start, shape->size });
}

static bool place_suits_frontier(const struct region_request *request,
				 const struct extent_shape *shape)
{
	struct span part, hole;

	if (request->use == REGION_USE_SPARSE || shape->size >= region_large_size() ||
	    shape->alignment > geometry_page() || !frontier_is_open())
		return false;
	/* Holes too small ever to join the frontier are used up first, to keep the heap compact. */
	hole = extent_find(shape, EXTENT_CLEAN, &part);
	if (hole.size && !span_inside(hole, geometry_unit()).size)
		return false;
	return request->use == REGION_USE_DENSE || place_spend_credit(shape->size);
}

static struct placement place_on_clean(const struct region_request *request,
				       struct extent_shape shape)
{
	struct placement placement;
	struct span source;

	if (shape.size >= region_large_size())
		shape.alignment = size_max(shape.alignment, geometry_unit());
	placement = place_claimed(pool_claim_clean(&shape, &source));
	if (placement.span.size && request->use == REGION_USE_UNKNOWN &&
	    shape.size < region_large_size())
		place_sample_previous(placement.span);
	return placement;
}

struct placement place_anywhere(const struct region_request *request,
				const struct extent_shape *shape)
{
	struct placement placement = { 0 };

	if (!request->prefer_zeroed || shape->size < ZEROING_MAX)
		placement = place_on_dirty(request, shape);
	if (placement.span.size)
		return placement;
	if (place_suits_frontier(request, shape)) {
		placement =
			(struct placement){ .span = frontier_take(shape->size), .zeroed = true };
		if (placement.span.size) {
			place_count_fresh(shape->size);
			upkeep_request();
			return placement;
		}
	}
	return place_on_clean(request, *shape);
}
