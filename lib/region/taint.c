/* SPDX-License-Identifier: MIT */
/*
 * Examines and scrubs mappings. The system calls are made outside the pool's lock, since a host's
 * own userfaultfd makes them wait for a thread that may allocate.
 */
#include "region/taint.h"

#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "region/adoption.h"
#include "region/extent.h"
#include "region/reclaim.h"
#include "region/retain.h"
#include "region/unit.h"
#include "uffd/pager.h"

/* From Linux 6.13. */
#ifndef MADV_GUARD_REMOVE
#define MADV_GUARD_REMOVE 103
#endif

/* Longer runs of units are only unmapped, or mlockall() would have them populated for nothing. */
#define REPLACE_MAX (16 * MIB)

static _Atomic bool has_spliced;
static struct list waiting = LIST_EMPTY_AT(waiting);
static struct list in_flight = LIST_EMPTY_AT(in_flight);

void fallow_taint_note_splice(void)
{
	relaxed_store(&has_spliced, true);
}

bool taint_is_always_suspected(void)
{
	return relaxed_load(&has_spliced) || seccomp_is_expected();
}

static bool taint_is_one_mapping(struct span span)
{
	/* sys_is_one_mapping() needs a mapped page after the span. */
	if (!((uintptr_t)span_end(span) % geometry_unit()))
		span.size -= geometry_page();
	if (sys_is_one_mapping(span))
		return true;
	/* Advice on huge pages splits mappings too, and is most often the layer's own. */
	lock_acquire(&pool.lock);
	unit_advise_anew(span, UNIT_ADVICE_SMALL);
	lock_release(&pool.lock);
	return sys_is_one_mapping(span);
}

static bool taint_is_absent(struct span span, struct span given_up)
{
	int error;

	/* Cold pages advise whole units, trailers included, which would hide the host's advice. */
	if (seccomp_has_arrived() || !taint_is_one_mapping(span) || adoption_covers_any(span))
		return false;
	error = given_up.size ? sys_advise(given_up, MADV_GUARD_REMOVE) : 0;
	/* EINVAL is a kernel that has no guard markers. */
	return !error || error == -EINVAL;
}

enum taint taint_examine(const struct region *region, struct span given_up)
{
	bool has_quota, is_absent;

	ASSERT(span_common(region->span, given_up).size == given_up.size);
	if (!region->has_trailer)
		return TAINT_UNKNOWN;
	lock_acquire(&pool.lock);
	has_quota = !retain_tuning.has_no_quota;
	lock_release(&pool.lock);
	/* Pages that no quota could keep will be unmapped anyway, which costs less than looking. */
	if (!has_quota || given_up.size > RETAIN_QUOTA_MAX || taint_is_always_suspected() ||
	    !seccomp_begin_calls())
		return TAINT_SUSPECTED;
	is_absent = taint_is_absent(region->span, given_up);
	seccomp_end_calls();
	return is_absent ? TAINT_NONE : TAINT_SUSPECTED;
}

void taint_remove_guards(const struct region *region)
{
	if (!region->has_trailer || !seccomp_begin_calls())
		return;
	if (!seccomp_has_arrived())
		sys_advise(region->span, MADV_GUARD_REMOVE);
	seccomp_end_calls();
}

static void taint_hold_piece(struct span span)
{
	if (span.size)
		list_push_front(&waiting, &extent_hold(span)->link);
}

/* Cuts @span so that each piece is either whole units or lies within one unit. */
void taint_hold(struct span span)
{
	char *first = address_up(span.start, geometry_unit());
	char *last = address_down(span_end(span), geometry_unit());

	lock_assert_held(&pool.lock);
	if (first > last) {
		taint_hold_piece(span);
		return;
	}
	taint_hold_piece(span_between(span.start, first));
	taint_hold_piece(span_between(last, span_end(span)));
	taint_hold_piece(span_between(first, last));
}

int taint_scrub(struct span pages)
{
	struct reservation *reservation = reservation_of(pages.start);
	const bool whole_units = span_inside(pages, geometry_unit()).size == pages.size;
	int error;

	ASSERT(pages.size && span_inside(pages, geometry_page()).size == pages.size);
	pool_step_out();
	if (!whole_units)
		reclaim_split_huge_pages(pages);
	pager_cancel_fills(pages);
	error = sys_map(&pages, SYS_PLACE_OVER);
	/* After mlockall(), new pages count against the limit before the old ones are dropped. */
	if (error == -EAGAIN && !sys_unmap(pages))
		error = sys_map(&pages, SYS_PLACE_OVER);
	pool_step_in();
	if (error)
		return error;
	if (whole_units) {
		unit_note_mapped(reservation, pages);
		return 0;
	}
	/* The new mapping merges with the rest of its unit once both have one policy and advice. */
	target_bind(reservation->zone->target, pages);
	unit_advise_anew(pages, UNIT_ADVICE_SMALL);
	return 0;
}

static int taint_unmap(struct span units)
{
	int error;

	/* Record it before the lock is dropped, or another thread might count on the mapping. */
	unit_note_unmapped(units);
	pool_step_out();
	pager_cancel_fills(units);
	error = sys_unmap(units);
	pool_step_in();
	return error;
}

static int taint_scrub_piece(struct span piece)
{
	const bool whole_units = piece.size >= geometry_unit();
	int error = whole_units && piece.size >= REPLACE_MAX ? -ENOMEM : taint_scrub(piece);

	if (error == -ENOMEM && whole_units)
		error = taint_unmap(piece);
	if (error)
		return error;
	reclaim_count(piece);
	pool_step_out();
	reclaim_tell_clients(piece);
	pool_step_in();
	return 0;
}

/*
 * Handles a @piece that may not be mapped afresh. If the host has sealed it, the host keeps it.
 * Otherwise a filter refuses every mmap(), so no other memory is to be had, and the piece is reused
 * with its protection restored.
 */
static void taint_salvage(struct span piece)
{
	if (!sys_protect(piece, PROT_READ | PROT_WRITE) && unit_is_mapped(piece.start))
		extent_add(piece, EXTENT_DIRTY);
}

void taint_scrub_held(void)
{
	lock_assert_held(&pool.lock);
	while (!list_is_empty(&waiting)) {
		struct region *held = region_of_link(waiting.next);
		int error;

		list_remove(&held->link);
		list_push_back(&in_flight, &held->link);
		error = taint_scrub_piece(held->span);
		list_remove(&held->link);
		if (!error) {
			reclaim_add_clean(held->span, true);
		} else if (error == -EPERM) {
			taint_salvage(held->span);
		} else {
			list_push_back(&waiting, &held->link);
			return;
		}
	}
}

void taint_enter_child(bool sound)
{
	lock_assert_held(&pool.lock);
	if (sound)
		list_append_all(&waiting, &in_flight);
	else
		list_init(&waiting);
	list_init(&in_flight);
}
