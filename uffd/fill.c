/* SPDX-License-Identifier: MIT */
/*
 * Fills units with zeros ahead of the program. In faults mode a range is registered while it is in
 * the queue and no longer, so a program that overtakes the queue is served by the handler.
 */
#include "uffd/fill.h"

#include <string.h>

#include "base/counters.h"
#include "base/kernel/geometry.h"
#include "base/kernel/seccomp.h"
#include "base/kernel/sys.h"
#include "base/probe.h"
#include "base/threads/atomic.h"

#define CANCELLATION_SLOTS 256

static const struct page_source zeros = { 0 };

/*
 * When each unit's fills were last cancelled. A message would be too late for a crew that is held
 * up. Units that share a slot cancel each other's, which only leaves them to the kernel.
 */
static _Atomic uint64_t cancelled_at[CANCELLATION_SLOTS];

static _Atomic uint64_t *fill_cancellation_of(const char *unit)
{
	return &cancelled_at[(uintptr_t)unit / geometry_unit() % CANCELLATION_SLOTS];
}

void pager_cancel_fills(struct span span)
{
	const struct span units = span_around(span, geometry_unit());
	const size_t size = size_min(units.size, CANCELLATION_SLOTS * geometry_unit());
	uint64_t now;

	/* There is no pager, and a filter may forbid reading the clock. */
	if (seccomp_is_expected())
		return;
	now = clock_now();
	for (size_t done = 0; done < size; done += geometry_unit())
		relaxed_raise(fill_cancellation_of(units.start + done), now);
}

bool fill_is_cancelled(const char *unit, uint64_t requested_at)
{
	return relaxed_load(fill_cancellation_of(unit)) >= requested_at;
}

/* The clock goes back on entering a time namespace, which only a process with no pager can do. */
static void fill_expire_cancellations(void)
{
	for (size_t i = 0; i < CANCELLATION_SLOTS; i++) {
		uint64_t time = atomic_load(&cancelled_at[i]);

		/* The second reading covers a cancellation that the old time has just swallowed. */
		if (time && time > clock_now() &&
		    atomic_compare_exchange_strong(&cancelled_at[i], &time, 0))
			relaxed_raise(&cancelled_at[i], clock_now());
	}
}

void fill_init(struct fills *fills, struct handler *handler, const struct mover *mover,
	       const struct target *target)
{
	fills->mover = mover;
	fills->handler = handler;
	fills->stage = (struct stage){ 0 };
	fills->count = 0;
	load_init(&fills->load, target);
	fill_expire_cancellations();
}

static void fill_remove(struct fills *fills, size_t index)
{
	if (fills->queue[index].attached)
		handler_detach(fills->handler, fills->queue[index].units);
	fills->count--;
	memmove(&fills->queue[index], &fills->queue[index + 1],
		(fills->count - index) * sizeof(fills->queue[0]));
	if (!fills->count && fills->stage.loaded)
		stage_close(&fills->stage);
}

void fill_forget(struct fills *fills, struct span span)
{
	for (size_t i = fills->count; i--;) {
		if (span_overlaps(fills->queue[i].units, span))
			fill_remove(fills, i);
	}
}

void fill_finish(struct fills *fills)
{
	while (fills->count)
		fill_remove(fills, fills->count - 1);
	stage_close(&fills->stage);
}

void fill_add(struct fills *fills, const struct request *request)
{
	const struct attachment range = { request->span, &zeros, request->target };

	load_note_program_on(&fills->load, request->cpu);
	if (fills->count == FILLS_MAX || !pager_has_time(request->target) ||
	    fill_is_cancelled(range.span.start, request->made_at))
		return;
	fill_forget(fills, range.span);
	fills->queue[fills->count++] = (struct fill){
		.units = range.span,
		.target = range.target,
		.requested_at = request->made_at,
		.attached = target_allows_staging(range.target) &&
			    !handler_attach(fills->handler, &range),
	};
}

static int fill_unit(struct fills *fills, const struct fill *fill, struct span unit)
{
	const struct attachment chunk = { unit, &zeros, fill->target };
	int error;

	if (fill_is_cancelled(unit.start, fill->requested_at))
		return 0;
	if (!target_is_reached_from_here(fill->target))
		return -EXDEV;
	if (fill->attached)
		return handler_supply_ahead(fills->handler, &fills->stage, &chunk);
	if (fills->mover->is_open && target_allows_staging(fill->target)) {
		error = mover_supply(fills->mover, &fills->stage, &chunk);
		if (!error || error == -EBUSY)
			return error;
	}
	error = sys_advise(unit, MADV_POPULATE_WRITE);
	if (!error)
		counter_add(COUNTER_PAGER_POPULATED_BYTES, unit.size);
	return error;
}

bool fill_step(struct fills *fills)
{
	struct fill *fill = &fills->queue[0];
	struct span unit;

	if (!fills->count)
		return false;
	if (!load_core_is_free(&fills->load)) {
		fill_finish(fills);
		return true;
	}
	unit = (struct span){ fill->units.start + fill->done, geometry_unit() };
	fill->done += unit.size;
	PROBE2(pager_fill, unit.start, unit.size);
	if (fill_unit(fills, fill, unit) || fill->done == fill->units.size)
		fill_remove(fills, 0);
	return true;
}
