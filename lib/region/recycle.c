// SPDX-License-Identifier: MIT
/* Pages move in whole units, which keeps huge ones whole, and within a zone, which keeps them on its node. */
#include "region/recycle.h"

#include "base/clock.h"
#include "base/geometry.h"
#include "base/settings.h"
#include "base/signals.h"
#include "region/reclaim.h"
#include "region/unit.h"
#include "uffd/pager.h"
#include "uffd/recycler.h"

/* Whole dirty units that are out of the bins, in runs. */
struct donors {
	struct span runs[RECYCLER_UNITS_MAX];
	size_t count;
};

bool recycle_is_possible(const struct zone *zone)
{
	/* Cold pages cannot be moved, and their keeper may register a unit at any time. */
	return settings.cold == NEVER &&
	       span_inside(extent_largest(zone, EXTENT_DIRTY), geometry_unit()).size &&
	       recycler_is_ready();
}

static void recycle_take_donors(struct donors *donors, struct recycling *recycling,
				const struct zone *zone, size_t units)
{
	while (recycling->count < units) {
		const struct span extent = extent_largest(zone, EXTENT_DIRTY);
		const struct span whole = span_inside(extent, geometry_unit());
		const size_t size =
			size_min(whole.size, (units - recycling->count) * geometry_unit());
		const struct span run = { span_end(whole) - size, size };

		if (!size)
			return;
		pool_take(extent, run, EXTENT_DIRTY);
		pool_hold(run);
		pager_cancel_fills(run);
		donors->runs[donors->count++] = run;
		for (char *unit = run.start; unit < span_end(run); unit += geometry_unit())
			recycling->from[recycling->count++] = unit;
	}
}

/* The first @emptied bytes of them have no pages left. */
static void recycle_free_donors(const struct donors *donors, size_t emptied)
{
	for (size_t i = 0; i < donors->count; i++) {
		const struct span run = donors->runs[i];
		const struct span empty = { run.start, size_min(emptied, run.size) };

		emptied -= empty.size;
		if (empty.size < run.size)
			extent_add(span_between(span_end(empty), span_end(run)), EXTENT_DIRTY);
		if (empty.size) {
			reclaim_announce(empty);
			reclaim_add_clean(empty, false);
		}
	}
}

/* Returns the part of @units that may have got pages. */
static struct span recycle_fill(struct span units, const struct zone *zone)
{
	struct recycling recycling = { .to = units.start };
	struct donors donors = { 0 };
	struct held_signals signals;

	recycle_take_donors(&donors, &recycling, zone,
			    size_min(units.size / geometry_unit(), RECYCLER_UNITS_MAX));
	if (!recycling.count)
		return (struct span){ units.start, 0 };
	/* A child that a handler forked meanwhile could not tell which pages had moved. */
	signals = signals_hold();
	recycler_move(&recycling);
	signals_release(signals);
	recycle_free_donors(&donors, recycling.moved * geometry_unit());
	return (struct span){ units.start,
			      (recycling.moved + recycling.is_stained) * geometry_unit() };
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
