// SPDX-License-Identifier: MIT
/* The three ways to grow a region that has no room after it: sliding, transplanting and remapping. */
#include "base/kernel/geometry.h"
#include "base/message.h"
#include "region/adoption.h"
#include "region/density.h"
#include "region/leftovers.h"
#include "region/purge.h"
#include "region/recycle.h"
#include "region/remap.h"
#include "region/retain.h"
#include "region/sparse.h"
#include "region/steps.h"
#include "region/unit.h"
#include "region/witness.h"
#include "uffd/pager.h"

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

/* Examining a region takes system calls, so this is asked first. */
static bool region_has_slide(const struct region *region, size_t span_size)
{
	bool has_slide;

	lock_acquire(&pool.lock);
	has_slide = region_find_slide(region, span_size).size;
	lock_release(&pool.lock);
	return has_slide;
}

struct region *region_slide(struct region *region, size_t size, uint8_t tag, bool witnessed)
{
	const struct region_request request = { .space = region->space,
						.tag = tag,
						.witnessed = witnessed };
	const struct span old = region->span, contents = { old.start, region_usable_size(region) };
	const size_t span_size = region_span_size(size, witnessed);
	struct placement after = { 0 };
	struct region *slid;
	struct span before, more;

	ASSERT(size > contents.size && witnessed >= region->witnessed && !region->indexed);
	if (region->watched || !region_has_slide(region, span_size) ||
	    region_examine(region, old) == REGION_SUSPECT)
		return NULL;
	lock_acquire(&pool.lock);
	before = region_find_slide(region, span_size);
	more = span_between(span_end(old), before.start + span_size);
	if (!before.size || !region_fits_limit(span_size) ||
	    (more.size && !(after = place_at(more)).span.size)) {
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

	ASSERT(size > contents.size && witnessed >= region->witnessed && !region->indexed);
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
	/* Moving part of a huge page splits it, which some kernels try for as long as a neighbour's page is held. */
	moved = unit_any_may_be_huge(old) ? 0 : recycle_contents(old, grown->span.start);
	sparse_copy(grown->span.start + moved, span_between(old.start + moved, span_end(contents)));
	region_release(span_between(old.start + moved, span_end(old)), state);
	recycle_free_emptied((struct span){ old.start, moved });
	region_unlock_after_growth(&placement);
	purge_request();
	return grown;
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

	ASSERT(size > region_usable_size(region) && witnessed >= region->witnessed);
	lock_acquire(&pool.lock);
	if (region_fits_limit(shape.size - old.size) && !adoption_covers_any(old))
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
	purge_request();
	return grown;
}
