// SPDX-License-Identifier: MIT
/* Pages move in whole units, which keeps huge ones whole, and within a zone, which keeps them on its node. */
#include "region/recycle.h"

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/settings.h"
#include "region/reclaim.h"
#include "region/unit.h"
#include "uffd/pager.h"
#include "uffd/recycler.h"

/* Cold pages cannot be moved, and their keeper may register a unit at any time. */
bool recycle_can_move(void)
{
	return settings.cold == NEVER && recycler_is_ready();
}

bool recycle_is_possible(const struct zone *zone)
{
	return span_inside(extent_largest(zone, EXTENT_DIRTY), geometry_unit()).size &&
	       recycle_can_move();
}

/* Takes up to @size bytes of whole dirty units out of the bins. */
static void recycle_take_donors(struct recycling *recycling, const struct zone *zone, size_t size)
{
	while (recycling->to.size < size && recycling->count < RECYCLER_SOURCES_MAX) {
		const struct span extent = extent_largest(zone, EXTENT_DIRTY);
		const struct span whole = span_inside(extent, geometry_unit());
		const size_t taken = size_min(whole.size, size - recycling->to.size);
		const struct span donor = { span_end(whole) - taken, taken };

		if (!taken)
			return;
		pool_take(extent, donor, EXTENT_DIRTY);
		pool_hold(donor);
		pager_cancel_fills(donor);
		recycling->from[recycling->count++] = donor;
		recycling->to.size += taken;
	}
}

void recycle_free_emptied(struct span emptied)
{
	if (!emptied.size)
		return;
	reclaim_announce(emptied);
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

/* Returns the part of @units that has got pages. */
static struct span recycle_fill(struct span units, const struct zone *zone)
{
	struct recycling recycling = { .to = { units.start, 0 } };

	recycle_take_donors(&recycling, zone, units.size);
	if (recycling.count)
		recycler_move(&recycling);
	recycle_free_donors(&recycling);
	return (struct span){ units.start, recycling.moved };
}

size_t recycle_contents(struct span from, char *to)
{
	struct recycling recycling = { .to = { to, from.size }, .from = { from }, .count = 1 };

	pager_cancel_fills(from);
	recycler_move(&recycling);
	return recycling.moved;
}

void recycle_into(struct claim *claim, const struct zone *zone)
{
	char *const end = span_end(claim->clean);
	/* The rest of the last unit gets pages too, and is left as a dirty extent. */
	const struct span rest = pool_claim_rest_of_unit(end);
	const struct span filled = recycle_fill(
		span_inside(span_between(claim->clean.start, span_end(rest)), geometry_unit()),
		zone);

	if (rest.size)
		extent_add(rest, EXTENT_DIRTY);
	if (!filled.size)
		return;
	unit_note_unknown(filled);
	claim->clean = span_between(span_end(filled), end);
}
