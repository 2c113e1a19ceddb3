/* SPDX-License-Identifier: MIT */
/* Grows regions by sliding, transplanting, remapping or copying them. */
#include "region/relocate.h"

#include "region/adoption.h"
#include "region/change.h"
#include "region/density.h"
#include "region/purge.h"
#include "region/recycle.h"
#include "region/region.h"
#include "region/remap.h"
#include "region/retain.h"
#include "region/sparse.h"
#include "region/unit.h"
#include "uffd/pager.h"

static struct region_request relocate_request(const struct relocation *relocation)
{
	ASSERT(relocation->size > region_usable_size(relocation->region));
	ASSERT(relocation->has_trailer >= relocation->region->has_trailer);
	ASSERT(!relocation->region->indexed);
	return (struct region_request){ .size = relocation->size,
					.space = relocation->region->space,
					.use = REGION_USE_UNKNOWN,
					.tag = relocation->tag,
					.may_be_compact = true,
					.has_trailer = relocation->has_trailer };
}

static enum taint relocate_examine(struct relocation *relocation, struct span given_up)
{
	if (relocation->taint == TAINT_UNKNOWN)
		relocation->taint = taint_examine(relocation->region, given_up);
	return relocation->taint;
}

/* The dirty extent before @region, if with the region and any extent after it holds @span_size. */
static struct span relocate_find_slide(const struct region *region, size_t span_size)
{
	const struct span before = extent_ending_at(region->span.start, EXTENT_DIRTY);
	enum extent_kind kind;

	/* An extent that is long enough by itself is better left to whatever fits it best. */
	if (!before.size || before.size >= span_size ||
	    reservation_of(before.start) != reservation_of(region->span.start) ||
	    before.size + region->span.size +
			    extent_starting_at(span_end(region->span), &kind).size <
		    span_size)
		return (struct span){ 0 };
	return before;
}

struct region *relocate_slide(struct relocation *relocation)
{
	const struct region_request request = relocate_request(relocation);
	struct region *region = relocation->region, *slid;
	const struct span old = region->span, contents = { old.start, region_usable_size(region) };
	const size_t span_size = region_span_size(request.size, request.has_trailer);
	struct placement after = { 0 }, whole = { 0 };
	struct span before, more;

	if (region->is_followed)
		return NULL;
	/* Examining takes system calls and no lock, so look for room both before and after it. */
	lock_acquire(&pool.lock);
	before = relocate_find_slide(region, span_size);
	lock_release(&pool.lock);
	if (!before.size || relocate_examine(relocation, old) == TAINT_SUSPECTED)
		return NULL;
	lock_acquire(&pool.lock);
	before = relocate_find_slide(region, span_size);
	more = span_between(span_end(old), before.start + span_size);
	if (!before.size || !pool_fits_limit(span_size) ||
	    (more.size && !(after = place_at(more)).span.size)) {
		lock_release(&pool.lock);
		return NULL;
	}
	/* The region spans its old place too, until the contents have left there. */
	take_part(before, before, EXTENT_DIRTY);
	density_forget(old);
	change_tag(reservation_of(old.start), region, REGION_TAG_NONE);
	whole.span = (struct span){ before.start, before.size + old.size + more.size };
	slid = change_describe(&request, &whole);
	change_account(slid, before.size + more.size, 0);
	change_unlock_after_growth(&after);

	sparse_copy(slid->span.start, contents);
	region_resize(slid, request.size, request.tag);
	return slid;
}

static bool relocate_may_transplant(const struct region *region, const struct extent_shape *shape)
{
	struct span part;

	/* The margins of place_apart() are mapped, and would count against a limit. */
	return !region->is_followed && pool_fits_limit(shape->size) &&
	       !retain_charge_is_limited() && !extent_find(shape, EXTENT_DIRTY, &part).size;
}

struct region *relocate_transplant(struct relocation *relocation)
{
	const struct region_request request = relocate_request(relocation);
	struct region *region = relocation->region, *grown;
	const struct span old = region->span, contents = { old.start, region_usable_size(region) };
	const struct reservation *reservation = reservation_of(old.start);
	const struct extent_shape shape = { region_span_size(request.size, request.has_trailer),
					    geometry_page(), 0, reservation->zone };
	struct placement placement = { 0 };
	size_t moved;

	if (reservation->retired || !recycle_can_move() ||
	    relocate_examine(relocation, old) == TAINT_SUSPECTED)
		return NULL;
	lock_acquire(&pool.lock);
	if (relocate_may_transplant(region, &shape))
		placement = place_apart(&shape);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return NULL;
	}
	grown = change_describe(&request, &placement);
	change_account(grown, shape.size, old.size);
	change_tag(reservation, region, REGION_TAG_NONE);
	density_forget(old);
	/*
	 * Moving part of a huge page splits it, which some kernels retry while any of it is held.
	 */
	moved = unit_any_may_be_huge(old) ? 0 : recycle_contents(old, grown->span.start);
	sparse_copy(grown->span.start + moved, span_between(old.start + moved, span_end(contents)));
	change_release(span_between(old.start + moved, span_end(old)), relocation->taint);
	recycle_free_emptied((struct span){ old.start, moved });
	change_unlock_after_growth(&placement);
	purge_request();
	return grown;
}

/* Frees @span, which was a region, and whose units @moved have been remapped elsewhere. */
static void relocate_release_remapped(struct span span, struct span moved, enum taint taint)
{
	const struct reservation *reservation = reservation_of(span.start);

	if (moved.size)
		unit_note_unmapped(moved);
	if (reservation->retired)
		return;
	change_release(span_between(span.start, moved.start), taint);
	change_release(span_between(span_end(moved), span_end(span)), taint);
	if (moved.size) {
		extent_add(moved, EXTENT_CLEAN);
		relaxed_sub(&pool.footprint, moved.size);
	}
}

struct region *relocate_remap(struct relocation *relocation)
{
	const struct region_request request = relocate_request(relocation);
	struct region *region = relocation->region, *grown;
	const struct span old = region->span;
	const struct extent_shape shape = { region_span_size(request.size, request.has_trailer),
					    geometry_unit(), (uintptr_t)old.start % geometry_unit(),
					    reservation_of(old.start)->zone };
	struct placement placement = { 0 };
	struct span moved, beyond;
	const enum taint taint = relocate_examine(relocation, (struct span){ 0 });

	ASSERT(old.size >= region_large_size());
	lock_acquire(&pool.lock);
	if (pool_fits_limit(shape.size - old.size) && !adoption_covers_any(old))
		placement = place_anywhere(&request, &shape);
	if (!placement.span.size) {
		lock_release(&pool.lock);
		return NULL;
	}
	if (region->is_followed)
		pager_forget(old);
	grown = change_describe(&request, &placement);
	change_account(grown, shape.size, 0);

	/* The lock stays held until the accounts are done, or a fork could find units missing. */
	taint_remove_guards(region);
	moved = taint == TAINT_SUSPECTED ? remap_suspect_contents(old, grown->span.start) :
					   remap_contents(old, grown->span.start);
	change_tag(reservation_of(old.start), region, REGION_TAG_NONE);
	change_account(grown, 0, old.size);
	relocate_release_remapped(old, moved, taint);

	beyond = span_between(grown->span.start + old.size, span_end(grown->span));
	unit_note_unknown((struct span){ grown->span.start, old.size });
	change_follow(grown, span_common(placement.untouched, beyond), old.size);
	placement.fresh = true;
	if (taint == TAINT_SUSPECTED)
		taint_scrub_held();
	change_unlock_after_growth(&placement);
	purge_request();
	return grown;
}

void relocate_copy(struct relocation *relocation, const struct region *grown)
{
	struct region *region = relocation->region;

	ASSERT(region->span.size < region_large_size());
	if (relocate_examine(relocation, region->span) == TAINT_SUSPECTED)
		taint_remove_guards(region);
	sparse_copy(grown->span.start,
		    (struct span){ region->span.start, region_usable_size(region) });
	region_free_examined(region, relocation->taint);
}
