/* SPDX-License-Identifier: MIT */
/* Moves whole units, which keeps huge pages whole, and within a zone, which keeps their node. */
#include "region/recycle.h"

#include "base/kernel/clock.h"
#include "base/settings.h"
#include "region/reclaim.h"
#include "region/unit.h"
#include "uffd/mover.h"
#include "uffd/pager.h"

/* Cold pages cannot be moved, and the cold service may register a unit at any time. */
bool recycle_can_move(void)
{
	return settings.cold == NEVER && pager_can_recycle();
}

bool recycle_is_possible(const struct zone *zone)
{
	return span_inside(extent_largest(zone, EXTENT_DIRTY), geometry_unit()).size &&
	       recycle_can_move();
}

/* Takes up to @size bytes of whole dirty units out of the bins. */
static void recycle_take_donors(struct recycling *recycling, const struct zone *zone, size_t size)
{
	while (recycling->to.size < size && recycling->count < RECYCLING_SOURCES_MAX) {
		const struct span extent = extent_largest(zone, EXTENT_DIRTY);
		const struct span whole = span_inside(extent, geometry_unit());
		const size_t taken = size_min(whole.size, size - recycling->to.size);
		const struct span donor = { span_end(whole) - taken, taken };

		if (!taken)
			return;
		take_part(extent, donor, EXTENT_DIRTY);
		extent_hold(donor);
		pager_cancel_fills(donor);
		recycling->from[recycling->count++] = donor;
		recycling->to.size += taken;
	}
}

void recycle_free_emptied(struct span emptied)
{
	lock_assert_held(&pool.lock);
	if (!emptied.size)
		return;
	reclaim_tell_clients(emptied);
	reclaim_add_clean(emptied, false);
}

static void recycle_free_donors(const struct recycling *recycling)
{
	size_t moved = recycling->moved;

	for (size_t i = 0; i < recycling->count; i++) {
		const struct span donor = recycling->from[i];
		const struct span emptied = { donor.start, size_min(moved, donor.size) };

		moved -= emptied.size;
		if (emptied.size < donor.size)
			extent_add(span_between(span_end(emptied), span_end(donor)), EXTENT_DIRTY);
		recycle_free_emptied(emptied);
	}
}

size_t recycle_contents(struct span from, char *to)
{
	struct recycling recycling = { .to = { to, from.size }, .from = { from }, .count = 1 };

	lock_assert_held(&pool.lock);
	pager_cancel_fills(from);
	pager_recycle(&recycling);
	return recycling.moved;
}

void recycle_into(struct taken *taken, const struct zone *zone)
{
	char *const end = span_end(taken->clean);
	/* The rest of the last unit gets pages too, and is left as a dirty extent. */
	const struct span rest = take_rest_of_unit(end);
	const struct span units =
		span_inside(span_between(taken->clean.start, span_end(rest)), geometry_unit());
	struct recycling recycling = { .to = { units.start, 0 } };

	recycle_take_donors(&recycling, zone, units.size);
	if (recycling.count)
		pager_recycle(&recycling);
	ASSERT(recycling.moved <= units.size);
	recycle_free_donors(&recycling);
	if (rest.size)
		extent_add(rest, EXTENT_DIRTY);
	if (!recycling.moved)
		return;
	unit_note_unknown((struct span){ units.start, recycling.moved });
	taken->clean = span_between(units.start + recycling.moved, end);
}
