/* SPDX-License-Identifier: MIT */
/* Gives pages back to the kernel. The slow system calls are made outside the pool's lock. */
#include "region/reclaim.h"

#include <sys/resource.h>

#include "base/counters.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/probe.h"
#include "base/threads/fork.h"
#include "region/adoption.h"
#include "region/pool.h"
#include "region/retain.h"
#include "region/unit.h"
#include "uffd/pager.h"

/* A clean stretch this long is unmapped, so that it no longer counts as committed memory. */
#define UNMAP_MIN (32 * MIB)

/* From this length its notes are too. */
#define UNMAP_NOTES_MIN (4 * UNMAP_MIN)

/* What lies further from a piece than this was seen to when it became clean. */
#define UNMAP_REACH (2 * UNMAP_NOTES_MIN)

/* Where the host expects an unmapping, this many units do. Shorter holes would cost too many mappings. */
#define UNMAP_SOON_UNITS 3

/* Shorter clean extents cover no whole page of any table. */
#define TABLES_MIN (256 * KIB)

/* A shorter dirty extent is not worth a system call while the program is busy. */
#define SCRAP_MIN (16 * KIB)

/* Extents that are out of the bins: being given back, or refused earlier in a round. */
static struct list in_flight = LIST_EMPTY_AT(in_flight);
static struct list refused = LIST_EMPTY_AT(refused);

static bool address_space_is_limited;
static void (*listener)(struct span piece);

STARTUP_LAYER static void reclaim_init(void)
{
	address_space_is_limited = retain_has_limit(RLIMIT_AS);
}

bool reclaim_address_space_is_limited(void)
{
	return address_space_is_limited;
}

void region_split_huge_pages(struct span span)
{
	struct span units = span_around(span, geometry_unit());

	for (char *unit = units.start; unit < span_end(units); unit += geometry_unit()) {
		struct span part = span_common(span, (struct span){ unit, geometry_unit() });
		bool maybe_huge;

		lock_acquire(&pool.lock);
		/* Without this advice, khugepaged would fill in the holes that are about to be made. */
		unit_advise(part, UNIT_ADVICE_SMALL);
		maybe_huge = unit_take_maybe_huge(unit);
		lock_release(&pool.lock);
		/*
		 * MADV_DONTNEED only unmaps part of a huge page, and leaves it all charged until memory
		 * runs short. MADV_COLD on a part splits it now, and harms no contents.
		 */
		if (maybe_huge)
			sys_advise((struct span){ part.start, geometry_page() }, MADV_COLD);
	}
}

void reclaim_count(struct span returned)
{
	counter_add(COUNTER_RETURNED_BYTES, returned.size);
	PROBE2(region_return, returned.start, returned.size);
}

bool region_return_pages(struct span pages)
{
	/* A pager that the program has overtaken may have yet to fill them. */
	pager_cancel_fills(pages);
	if (adoption_discard(pages))
		return false;
	reclaim_count(pages);
	return true;
}

void region_on_reclaim(void (*hear)(struct span piece))
{
	__atomic_store_n(&listener, hear, __ATOMIC_RELEASE);
}

static size_t reclaim_shortest_hole(bool soon)
{
	if (address_space_is_limited || retain_charge_is_limited())
		return geometry_unit();
	return soon ? size_min(UNMAP_SOON_UNITS * geometry_unit(), UNMAP_MIN) : UNMAP_MIN;
}

static void reclaim_unmap_near(struct span units, struct span piece)
{
	const struct span near = span_around(span_widen(piece, UNMAP_REACH), geometry_unit());

	if (!unit_unmap(span_common(units, near)) && units.size >= UNMAP_NOTES_MIN)
		unit_unmap_notes(span_common(units, near));
}

void reclaim_add_clean(struct span piece, bool unmap_soon)
{
	struct span clean = extent_add(piece, EXTENT_CLEAN);
	struct span units = span_inside(clean, geometry_unit());
	struct span emptied = span_common(units, span_around(piece, geometry_unit()));

	relaxed_sub(&pool.footprint, piece.size);
	if (clean.size >= TABLES_MIN)
		reservation_return_tables(clean, piece);
	if (emptied.size && units.size >= reclaim_shortest_hole(unmap_soon))
		reclaim_unmap_near(units, piece);
	else if (emptied.size)
		unit_renew(emptied);
}

void reclaim_announce(struct span piece)
{
	const typeof(listener) hear = __atomic_load_n(&listener, __ATOMIC_ACQUIRE);

	if (hear)
		hear(piece);
}

/* Whether @piece of the dirty @extent has gone back. Drops the pool's lock for a while. */
static bool reclaim_piece(struct span extent, struct span piece, bool whole_units, bool unmap_soon)
{
	struct region *held;
	bool returned;

	extent_take(extent, piece, EXTENT_DIRTY);
	pool.dirty_low = size_excess(pool.dirty_low, piece.size);
	held = pool_hold(piece);
	list_push_back(&in_flight, &held->link);
	pool_step_out();
	if (!whole_units)
		region_split_huge_pages(piece);
	returned = region_return_pages(piece);
	reclaim_announce(piece);
	pool_step_in();
	list_remove(&held->link);

	/* The host has locked these pages. They stay unless they can be unmapped. */
	if (!returned && whole_units && !unit_unmap(piece)) {
		reclaim_count(piece);
		returned = true;
	}
	if (returned) {
		reclaim_add_clean(piece, unmap_soon);
		return true;
	}
	list_push_back(&refused, &held->link);
	/* It is as idle as before, and must not pass for newly freed and keep the rounds going. */
	pool.dirty_low += piece.size;
	return false;
}

static void reclaim_put_back(struct list *held)
{
	while (!list_is_empty(held)) {
		struct span span = container_of(held->next, struct region, link)->span;

		list_remove(held->next);
		/* A dirty extent is mapped, and an unmapping may have stopped half way. */
		if (unit_map(span))
			pool_hold(span);
		else
			extent_add(span, EXTENT_DIRTY);
	}
}

static void reclaim_dirty_locked(size_t size, size_t shortest)
{
	while (size) {
		struct span extent = extent_largest(NULL, EXTENT_DIRTY);
		struct span piece = span_inside(extent, geometry_unit());
		bool whole_units = piece.size;
		size_t keep;

		if (!whole_units && shortest < geometry_unit())
			piece = extent;
		if (!piece.size || extent.size < shortest)
			break;
		/* Allocation takes from the front of an extent, so its back is the colder end. */
		keep = align_down(size_excess(piece.size, size),
				  whole_units ? geometry_unit() : geometry_page());
		piece = (struct span){ piece.start + keep, piece.size - keep };
		reclaim_piece(extent, piece, whole_units, false);
		size = size_excess(size, piece.size);
	}
	reclaim_put_back(&refused);
}

void reclaim_dirty(size_t size, size_t shortest)
{
	lock_acquire(&pool.lock);
	reclaim_dirty_locked(size, shortest);
	lock_release(&pool.lock);
}

void reclaim_spare(size_t size, size_t shortest)
{
	lock_acquire(&pool.lock);
	/* Pieces are rounded up to units, which must not eat into what is kept. */
	if (retain_covers(0))
		size = size_min(size, align_down(retain_spare(), geometry_unit()));
	reclaim_dirty_locked(size, shortest);
	lock_release(&pool.lock);
}

void reclaim_scraps(size_t size)
{
	lock_acquire(&pool.lock);
	for (size = size_min(size, retain_spare()); size;) {
		const struct span extent = extent_smallest(EXTENT_DIRTY, SCRAP_MIN);

		if (!extent.size || extent.size >= region_large_size())
			break;
		reclaim_piece(extent, extent, false, false);
		size = size_excess(size, extent.size);
	}
	reclaim_put_back(&refused);
	lock_release(&pool.lock);
}

/* Dirty pages would keep the unit beside a hole mapped, however clean the rest of it is. */
static size_t reclaim_edge(struct span edge)
{
	if (!edge.size || edge.size >= geometry_unit())
		return 0;
	return reclaim_piece(edge, edge, false, true) ? edge.size : 0;
}

size_t reclaim_charge(struct span extent, size_t size)
{
	struct span piece = span_inside(extent, geometry_unit());
	const size_t keep = align_down(size_excess(piece.size, size), geometry_unit());
	size_t returned = 0;
	enum extent_kind kind;
	struct span after;

	piece = (struct span){ piece.start + keep, piece.size - keep };
	if (piece.size && reclaim_piece(extent, piece, true, true))
		returned = piece.size;
	if (returned >= reclaim_shortest_hole(true)) {
		returned += reclaim_edge(extent_ending_at(piece.start, EXTENT_DIRTY));
		/* The lock has been dropped, but whatever this finds is still a whole free extent. */
		after = extent_starting_at(span_end(piece), &kind);
		returned += kind == EXTENT_DIRTY ? reclaim_edge(after) : 0;
	}
	reclaim_put_back(&refused);
	return returned;
}

static void reclaim_unmap_inside(struct span extent)
{
	struct span units = span_inside(extent, geometry_unit());

	if (units.size)
		unit_unmap(units);
}

void reclaim_address_space(void)
{
	lock_acquire(&pool.lock);
	extent_visit(EXTENT_CLEAN, reclaim_unmap_inside);
	lock_release(&pool.lock);
}

void fallow_reclaim_under_limit(void)
{
	bool is_limited;

	/* A signal's handler may have interrupted the allocator. */
	if (lock_any_is_held())
		return;
	fork_notice();
	lock_acquire(&pool.lock);
	is_limited = retain_read_limits();
	lock_release(&pool.lock);
	if (!is_limited)
		return;
	reclaim_spare(SIZE_MAX, geometry_unit());
	reclaim_address_space();
}

void reclaim_enter_child(bool sound)
{
	if (sound) {
		reclaim_put_back(&in_flight);
		reclaim_put_back(&refused);
	}
	list_init(&in_flight);
	list_init(&refused);
}
