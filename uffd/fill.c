/* SPDX-License-Identifier: MIT */
/*
 * Fills units with zeros ahead of the program. In uffd mode a range is registered while it is in
 * the queue and no longer, so a program that overtakes the worker is served by the handler.
 */
#include "uffd/fill.h"

#include <string.h>

#include "base/counters.h"
#include "base/geometry.h"
#include "base/sys.h"
#include "uffd/handler.h"
#include "uffd/load.h"
#include "uffd/pager.h"

#define QUEUE_MAX 64

struct fill {
	struct span units;
	size_t done;
	bool attached;
};

static const struct page_source zeros = { 0 };

static struct {
	struct stage stage;
	size_t count;
	struct fill queue[QUEUE_MAX];
} fills;

void fill_init(void)
{
	fills.stage = (struct stage){ 0 };
	fills.count = 0;
}

static void fill_remove(size_t index)
{
	if (fills.queue[index].attached)
		handler_detach(fills.queue[index].units);
	fills.count--;
	memmove(&fills.queue[index], &fills.queue[index + 1],
		(fills.count - index) * sizeof(fills.queue[0]));
	if (!fills.count && fills.stage.loaded)
		stage_close(&fills.stage);
}

void fill_forget(struct span span)
{
	for (size_t i = fills.count; i--;) {
		if (span_overlaps(fills.queue[i].units, span))
			fill_remove(i);
	}
}

void fill_finish(void)
{
	while (fills.count)
		fill_remove(fills.count - 1);
	stage_close(&fills.stage);
}

void fill_add(struct span units)
{
	if (fills.count == QUEUE_MAX || !pager_has_time() || !load_has_room(units.size))
		return;
	fill_forget(units);
	fills.queue[fills.count++] = (struct fill){
		.units = units,
		.attached = !handler_attach(units, &zeros),
	};
}

static int fill_unit(const struct fill *fill, struct span unit)
{
	int error;

	if (fill->attached)
		return handler_supply_ahead(&fills.stage, &zeros, unit);
	error = sys_advise(unit, MADV_POPULATE_WRITE);
	if (!error)
		counter_add(COUNTER_PAGER_POPULATED_BYTES, unit.size);
	return error;
}

bool fill_step(void)
{
	struct fill *fill = &fills.queue[0];
	struct span unit;

	if (!fills.count)
		return false;
	if (!load_core_is_free()) {
		fill_finish();
		return true;
	}
	unit = (struct span){ fill->units.start + fill->done, geometry_unit() };
	fill->done += unit.size;
	if (fill_unit(fill, unit) || fill->done == fill->units.size)
		fill_remove(0);
	return true;
}
