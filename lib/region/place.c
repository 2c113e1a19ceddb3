/* SPDX-License-Identifier: MIT */
/*
 * Population policy. Pages that are already resident come first. Fresh ones come from the frontier
 * if they are sure to be written, and otherwise on small pages that cost nothing until they are.
 */
#include "region/place.h"

#include "base/counters.h"
#include "base/geometry.h"
#include "base/role.h"
#include "base/settings.h"
#include "region/frontier.h"
#include "region/retain.h"
#include "region/unit.h"
#include "region/upkeep.h"
#include "uffd/pager.h"

/* Past this size, zeroing used pages could cost far more than the program will ever touch. */
#define ZEROING_MAX (32 * MIB)

#define MIDDLING_MAX (32 * MIB)
#define SAMPLE_EVERY (256 * KIB)
#define GRANT_MIN (4 * MIB)
#define GRANT_SHARE 4

/*
 * A middle-sized block may be a buffer that is filled or a stack that is barely touched, and is over
 * too soon for a watch to tell. So the pager samples some, and each dense one earns credit: bytes of
 * such blocks that get huge pages at once.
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
	    !frontier_is_open(shape->zone))
		return false;
	/* Holes too small ever to join the frontier are used up first, to keep the heap compact. */
	hole = extent_find(shape, EXTENT_CLEAN, &part);
	if (hole.size && !span_inside(hole, geometry_unit()).size)
		return false;
	/* A heap of a few large blocks has yet to show that it grows. */
	if (hole.size && !shape->zone->taken_bytes && (uintptr_t)hole.start % geometry_unit())
		return false;
	return request->use == REGION_USE_DENSE || place_spend_credit(shape->size);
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

/* Puts a large block's clean pages on huge ones. The rest of its last unit goes with them. */
static void place_on_huge_pages(struct span clean, const struct target *target)
{
	struct span units = span_between(address_up(clean.start, geometry_unit()),
					 address_up(span_end(clean), geometry_unit()));
	struct span rest = span_between(span_end(clean), span_end(units));
	enum extent_kind kind;

	if (rest.size && extent_starting_at(rest.start, &kind).size >= rest.size &&
	    kind == EXTENT_CLEAN && pool_claim_at(rest).span.size)
		extent_add(rest, EXTENT_DIRTY);
	else
		units = span_inside(clean, geometry_unit());
	place_count_fresh(clean.size);
	unit_advise(units, UNIT_ADVICE_HUGE);
	unit_note_use(clean);
	/* The program will be in the first unit before the pager could be. */
	if (units.size > geometry_unit() && pager_has_time(target))
		pager_fill(span_between(units.start + geometry_unit(), span_end(units)), target);
}

static struct placement place_on_clean(const struct region_request *request,
				       const struct extent_shape *shape)
{
	bool unknown = request->use == REGION_USE_UNKNOWN;
	struct claim claim = { 0 };
	struct span source;

	if (unknown && !request->prefer_zeroed && shape->alignment == geometry_page())
		claim = place_astride(shape);
	if (!claim.span.size)
		claim = pool_claim_clean(shape, &source);
	if (!unknown || !claim.clean.size || shape->size >= MIDDLING_MAX)
		return place_claimed(claim);

	/* Whoever asks for whole pages may be about to pin them, which a pending fill can refuse. */
	if (claim.clean.size >= region_large_size() && !request->prefer_zeroed &&
	    request->alignment < geometry_page() && settings.huge_pages &&
	    frontier_is_open(shape->zone) && place_spend_credit(claim.clean.size)) {
		place_on_huge_pages(claim.clean, shape->zone->target);
		return (struct placement){ .span = claim.span, .fresh = true, .filling = true };
	}
	place_sample_previous(claim.clean);
	return place_claimed(claim);
}

struct placement place_anywhere(const struct region_request *request,
				const struct extent_shape *shape)
{
	struct placement placement = { 0 };

	if (!request->prefer_zeroed || shape->size < ZEROING_MAX || retain_covers(shape->size))
		placement = place_claimed(pool_claim_dirty(shape));
	if (placement.span.size)
		return placement;
	if (place_suits_frontier(request, shape)) {
		placement = (struct placement){ .fresh = true, .zeroed = true };
		placement.span = frontier_take(shape, &placement.to_populate);
		if (placement.span.size) {
			place_count_fresh(shape->size);
			upkeep_request();
			return placement;
		}
	}
	return place_on_clean(request, shape);
}
