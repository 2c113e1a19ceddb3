/* SPDX-License-Identifier: MIT */
/*
 * Replaces the mappings under freed pages. The calls are made outside the pool's lock, since a host's
 * own userfaultfd makes them wait for a thread that may allocate.
 */
#include "region/leftovers.h"

#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "region/pool.h"
#include "region/reclaim.h"
#include "region/unit.h"
#include "uffd/pager.h"

/* Longer runs of units are only unmapped, or mlockall() would have them populated for nothing. */
#define REPLACE_MAX (16 * MIB)

static struct list waiting = LIST_EMPTY_AT(waiting);
static struct list in_flight = LIST_EMPTY_AT(in_flight);

static void leftovers_hold(struct span span)
{
	if (span.size)
		list_push_front(&waiting, &pool_hold(span)->link);
}

/* Each piece is then either whole units or less than one. */
void leftovers_add(struct span span)
{
	char *first = address_up(span.start, geometry_unit());
	char *last = address_down(span_end(span), geometry_unit());

	if (first > last) {
		leftovers_hold(span);
		return;
	}
	leftovers_hold(span_between(span.start, first));
	leftovers_hold(span_between(last, span_end(span)));
	leftovers_hold(span_between(first, last));
}

int leftovers_replace(struct span pages)
{
	struct reservation *reservation = reservation_of(pages.start);
	const bool whole_units = span_inside(pages, geometry_unit()).size == pages.size;
	int error;

	pool_step_out();
	if (!whole_units)
		region_split_huge_pages(pages);
	pager_cancel_fills(pages);
	error = sys_map(&pages, SYS_PLACE_OVER);
	/* After mlockall(), the kernel counts the new pages against the limit before it drops the old. */
	if (error == -EAGAIN && !sys_unmap(pages))
		error = sys_map(&pages, SYS_PLACE_OVER);
	pool_step_in();
	if (error)
		return error;
	if (whole_units) {
		unit_adopt(reservation, pages);
		return 0;
	}
	/* It merges with the rest of its unit once it is told the same. */
	target_bind(reservation->zone->target, pages);
	unit_advise_anew(pages, UNIT_ADVICE_SMALL);
	return 0;
}

static int leftovers_unmap(struct span units)
{
	int error;

	/* First, or another thread might count on their being mapped. */
	unit_disown(units);
	pool_step_out();
	pager_cancel_fills(units);
	error = sys_unmap(units);
	pool_step_in();
	return error;
}

static int leftovers_purge_piece(struct span piece)
{
	const bool whole_units = piece.size >= geometry_unit();
	int error = whole_units && piece.size >= REPLACE_MAX ? -ENOMEM : leftovers_replace(piece);

	if (error == -ENOMEM && whole_units)
		error = leftovers_unmap(piece);
	if (error)
		return error;
	reclaim_count(piece);
	pool_step_out();
	reclaim_announce(piece);
	pool_step_in();
	return 0;
}

/*
 * Either the host has sealed @piece, and it is the host's for ever, or a filter refuses every mmap().
 * Then no other memory is to be had, and the piece must serve with as much undone as can be.
 */
static void leftovers_salvage(struct span piece)
{
	if (!sys_protect(piece, PROT_READ | PROT_WRITE) && unit_is_mapped(piece.start))
		extent_add(piece, EXTENT_DIRTY);
}

void leftovers_purge(void)
{
	while (!list_is_empty(&waiting)) {
		struct region *held = container_of(waiting.next, struct region, link);
		int error;

		list_remove(&held->link);
		list_push_back(&in_flight, &held->link);
		error = leftovers_purge_piece(held->span);
		list_remove(&held->link);
		if (!error) {
			reclaim_add_clean(held->span, true);
		} else if (error == -EPERM) {
			leftovers_salvage(held->span);
		} else {
			list_push_back(&waiting, &held->link);
			return;
		}
	}
}

void leftovers_enter_child(bool sound)
{
	if (sound)
		list_append_all(&waiting, &in_flight);
	else
		list_init(&waiting);
	list_init(&in_flight);
}
