/* SPDX-License-Identifier: MIT */
/* Records which units are adopted, and discards their pages in ways that suit the cold service. */
#include "region/adoption.h"

#include "base/kernel/clock.h"
#include "base/kernel/geometry.h"
#include "base/kernel/sys.h"
#include "base/settings.h"
#include "region/unit.h"

struct adoption_control adoption_control;

void adoption_begin(const char *unit)
{
	unit_at(unit)->is_adopted = true;
}

void adoption_note_away(const char *unit, uint32_t slices)
{
	relaxed_store(&unit_at(unit)->away, slices);
}

void adoption_end(const char *unit)
{
	unit_at(unit)->is_adopted = false;
}

bool adoption_covers_any(struct span span)
{
	const struct span units = span_around(span, geometry_unit());

	for (const char *unit = units.start; unit < span_end(units); unit += geometry_unit()) {
		if (unit_at(unit)->is_adopted)
			return true;
	}
	return false;
}

int adoption_discard(struct span pages)
{
	int result = 0;

	if (settings.cold == NEVER)
		return sys_advise(pages, MADV_DONTNEED);
	for (char *at = address_down(pages.start, geometry_unit()); !result && at < span_end(pages);
	     at += geometry_unit())
		result = sys_advise(span_common(pages, (struct span){ at, geometry_unit() }),
				    MADV_DONTNEED);
	return result;
}

void adoption_drop(struct span span)
{
	const size_t size = geometry_unit() / ADOPTION_SLICES;
	const struct span slices = span_inside(span, size);
	struct span away = { 0 };

	for (char *at = slices.start; at < span_end(slices); at += size) {
		const struct span slice = { at, size };

		if (relaxed_load(&unit_at(at)->away) >> (uintptr_t)at / size % ADOPTION_SLICES & 1)
			away = away.size ? span_hull(away, slice) : slice;
	}
	if (away.size)
		adoption_discard(away);
}
