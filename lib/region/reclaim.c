/* SPDX-License-Identifier: MIT */
/* Gives pages back to the kernel. The slow system calls are made outside the pool's lock. */
#include "region/reclaim.h"

#include <sys/resource.h>

#include "base/counters.h"
#include "base/kernel/sys.h"
#include "base/loader/startup.h"
#include "base/probe.h"
#include "base/threads/fork.h"
#include "region/adoption.h"
#include "region/extent.h"
#include "region/retain.h"
#include "region/unit.h"
#include "uffd/pager.h"

/* A clean stretch this long is unmapped, so that it no longer counts as committed memory. */
#define UNMAP_MIN (32 * MIB)

/* From this length its descriptors are unmapped too. */
#define UNMAP_DESCRIPTORS_MIN (4 * UNMAP_MIN)

/* Units further than this from a piece were dealt with when they became clean. */
#define UNMAP_REACH (2 * UNMAP_DESCRIPTORS_MIN)

/* Where the host expects an unmapping, this many suffice. Shorter holes cost too many mappings. */
#define UNMAP_SOON_UNITS 3

/* Shorter clean extents cover no whole page of any table. */
#define TABLES_MIN (256 * KIB)

/* A shorter dirty extent is not worth a system call while the program is busy. */
#define FRAGMENT_MIN (16 * KIB)

/* Held extents: those being given back, and those that the kernel has just refused to take. */
static struct list in_flight = LIST_EMPTY_AT(in_flight);
static struct list refused = LIST_EMPTY_AT(refused);

static bool address_space_is_limited;
static const struct reclaim_client *_Atomic clients[REGION_SPACE_COUNT];

STARTUP_LAYER static void reclaim_init(void)
{
	address_space_is_limited = retain_has_limit(RLIMIT_AS);
	reservation_is_unlimited = !address_space_is_limited && !retain_has_limit(RLIMIT_DATA);
}

bool reclaim_address_space_is_limited(void)
{
	return address_space_is_limited;
}

void reclaim_register(enum region_space space, const struct reclaim_client *client)
{
	ASSERT(!clients[space] || clients[space] == client);
	clients[space] = client;
}

bool reclaim_purge_clients(enum purge_depth depth, bool may_fence_threads)
{
	bool again = false;

	for (int space = 0; space < REGION_SPACE_COUNT; space++) {
		if (clients[space] && clients[space]->purge)
			again |= clients[space]->purge(depth, may_fence_threads);
	}
	return again;
}

void reclaim_tell_clients(struct span piece)
{
	for (int space = 0; space < REGION_SPACE_COUNT; space++) {
		if (clients[space] && clients[space]->forget)
			clients[space]->forget(piece);
	}
}

void reclaim_split_huge_pages(struct span span)
{
	struct span units = span_around(span, geometry_unit());

	for (char *unit = units.start; unit < span_end(units); unit += geometry_unit()) {
		struct span part = span_common(span, (struct span){ unit, geometry_unit() });
		bool maybe_huge;

		lock_acquire(&pool.lock);
		/* Otherwise khugepaged would fill in the holes that are about to be made. */
		unit_advise(part, UNIT_ADVICE_SMALL);
		maybe_huge = unit_take_maybe_huge(unit);
		lock_release(&pool.lock);
		/*
		 * MADV_DONTNEED only unmaps part of a huge page, and leaves it all charged until
		 * memory runs short. MADV_COLD on a part splits it now, and harms no contents.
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

bool reclaim_pages(struct span pages)
{
	ASSERT(span_inside(pages, geometry_page()).size == pages.size);
	/* If the program overtook the pager, a request to fill these pages may still be queued. */
	pager_cancel_fills(pages);
	if (adoption_discard(pages))
		return false;
	reclaim_count(pages);
	return true;
}

/* The shortest run of clean units that is worth unmapping. */
static size_t reclaim_shortest_hole(bool soon)
{
	if (address_space_is_limited || retain_charge_is_limited())
		return geometry_unit();
	return soon ? size_min(UNMAP_SOON_UNITS * geometry_unit(), UNMAP_MIN) : UNMAP_MIN;
}

void reclaim_add_clean(struct span piece, bool unmap_soon)
{
	struct span clean = extent_add(piece, EXTENT_CLEAN);
	struct span units = span_inside(clean, geometry_unit());
	struct span emptied = span_common(units, span_around(piece, geometry_unit()));
	struct span near =
		span_common(units, span_around(span_widen(piece, UNMAP_REACH), geometry_unit()));

	ASSERT(piece.size <= relaxed_load(&pool.footprint));
	relaxed_sub(&pool.footprint, piece.size);
	if (clean.size >= TABLES_MIN)
		reservation_return_tables(clean, piece);
	if (!emptied.size)
		return;
	if (units.size < reclaim_shortest_hole(unmap_soon))
		unit_renew(emptied);
	else if (!unit_unmap(near) && units.size >= UNMAP_DESCRIPTORS_MIN)
		unit_unmap_descriptors(near);
}

/* Gives back @piece of the dirty @extent, and says whether it could. Drops the lock for a while. */
static bool reclaim_piece(struct span extent, struct span piece, bool whole_units, bool unmap_soon)
{
	struct region *held;
	bool returned;

	ASSERT(!whole_units || span_inside(piece, geometry_unit()).size == piece.size);
	extent_take(extent, piece, EXTENT_DIRTY);
	pool.dirty_low = size_excess(pool.dirty_low, piece.size);
	held = extent_hold_until_added(piece);
	list_push_back(&in_flight, &held->link);
	pool_step_out();
	if (!whole_units)
		reclaim_split_huge_pages(piece);
	returned = reclaim_pages(piece);
	reclaim_tell_clients(piece);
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
	/* The piece is still idle. Counted as newly freed, it would keep purge rounds going. */
	pool.dirty_low += piece.size;
	return false;
}

static void reclaim_put_back(struct list *held)
{
	while (!list_is_empty(held)) {
		struct span span = region_of_link(held->next)->span;

		list_remove(held->next);
		/* A dirty extent must be mapped, and an unmapping may have stopped half way. */
		if (unit_map(span))
			extent_hold(span);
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
	/* Pieces are rounded up to units, which must not eat into what the host wants kept. */
	if (retain_covers(0))
		size = size_min(size, align_down(retain_spare(), geometry_unit()));
	reclaim_dirty_locked(size, shortest);
	lock_release(&pool.lock);
}

void reclaim_fragments(size_t size)
{
	lock_acquire(&pool.lock);
	for (size = size_min(size, retain_spare()); size;) {
		const struct span extent = extent_smallest(EXTENT_DIRTY, FRAGMENT_MIN);

		if (!extent.size || extent.size >= region_large_size())
			break;
		reclaim_piece(extent, extent, false, false);
		size = size_excess(size, extent.size);
	}
	reclaim_put_back(&refused);
	lock_release(&pool.lock);
}

/* Gives back a short dirty extent beside a hole, since it would keep its whole unit mapped. */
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

	lock_assert_held(&pool.lock);
	piece = (struct span){ piece.start + keep, piece.size - keep };
	if (piece.size && reclaim_piece(extent, piece, true, true))
		returned = piece.size;
	if (returned >= reclaim_shortest_hole(true)) {
		returned += reclaim_edge(extent_ending_at(piece.start, EXTENT_DIRTY));
		/* The lock was dropped, but whatever this finds is still a whole free extent. */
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
	if (critical_is_entered())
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

/* The tables stay while any block does, and make the next copy of Fallow look elsewhere. */
void reclaim_unload(void)
{
	reclaim_address_space();
	lock_acquire(&pool.lock);
	reservation_for_each(reservation) {
		const struct zone *zone = reservation->zone;

		if (zone->used != zone->by_space[REGION_SPACE_METADATA])
			continue;
		unit_unmap(reservation_span(reservation));
		for (enum reservation_table table = 0; table < RESERVATION_TABLE_COUNT; table++)
			sys_unmap(reservation->tables[table]);
	}
	lock_release(&pool.lock);
}

void reclaim_enter_child(bool sound)
{
	lock_assert_held(&pool.lock);
	if (sound) {
		reclaim_put_back(&in_flight);
		reclaim_put_back(&refused);
	}
	list_init(&in_flight);
	list_init(&refused);
}
