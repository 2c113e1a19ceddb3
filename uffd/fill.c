/* SPDX-License-Identifier: MIT */
/*
 * Fills units with zeros ahead of the program. In faults mode a range is registered while it is in
 * the queue and no longer, so a program that overtakes the queue is served by the zeros source.
 */
#include "uffd/fill.h"

#include <string.h>

#include "base/kernel/geometry.h"
#include "base/kernel/seccomp.h"
#include "base/probe.h"
#include "uffd/mover.h"

#define CANCELLATION_SLOTS 256

/*
 * When each unit's fills were last cancelled. A message would be too late for a thread that is held
 * up. Units that share a slot cancel each other's fills, which only leaves them to the kernel.
 */
static _Atomic uint64_t cancelled_at[CANCELLATION_SLOTS];

static _Atomic uint64_t *fill_cancellation_of(const char *unit)
{
	return &cancelled_at[(uintptr_t)unit / geometry_unit() % CANCELLATION_SLOTS];
}

void fill_cancel(struct span span)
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

		/* The second reading covers a cancellation that was just lost to the old time. */
		if (time && time > clock_now() &&
		    atomic_compare_exchange_strong(&cancelled_at[i], &time, 0))
			relaxed_raise(&cancelled_at[i], clock_now());
	}
}

void fill_init(struct fill_queue *queue, const struct target *target)
{
	queue->staging = (struct staging){ 0 };
	queue->count = 0;
	load_init(&queue->load, target);
	fill_expire_cancellations();
}

static void fill_remove(struct fill_queue *queue, struct fill *fill)
{
	ASSERT(fill < queue->fills + queue->count);
	if (fill->attached)
		zeros_detach(&queue->zeros, fill->attached);
	queue->count--;
	memmove(fill, fill + 1, (size_t)(queue->fills + queue->count - fill) * sizeof(*fill));
	if (!queue->count && queue->staging.has_huge_page)
		staging_close(&queue->staging);
}

void fill_forget(struct fill_queue *queue, struct span span)
{
	for (size_t i = queue->count; i--;) {
		if (span_overlaps(queue->fills[i].units, span))
			fill_remove(queue, &queue->fills[i]);
	}
}

static void fill_clear(struct fill_queue *queue)
{
	fill_forget(queue, (struct span){ NULL, SIZE_MAX });
	staging_close(&queue->staging);
}

void fill_finish(struct fill_queue *queue)
{
	fill_clear(queue);
	zeros_stop(&queue->zeros);
}

void fill_add(struct fill_queue *queue, const struct request *request)
{
	struct fill fill = { request->span, request->target, request->made_at, 0, NULL };

	ASSERT(request->kind == REQUEST_FILL);
	load_note_program_on(&queue->load, request->cpu);
	if (queue->count == FILLS_MAX || !load_has_time(fill.target) ||
	    fill_is_cancelled(fill.units.start, fill.requested_at))
		return;
	fill_forget(queue, fill.units);
	if (target_allows_staging(fill.target))
		fill.attached = zeros_attach(&queue->zeros, fill.units, fill.target);
	queue->fills[queue->count++] = fill;
	if (FALLOW_CHECKED)
		fill_check(queue);
}

static int fill_unit(struct fill_queue *queue, const struct fill *fill, struct span unit)
{
	int error;

	if (fill_is_cancelled(unit.start, fill->requested_at))
		return 0;
	if (!target_is_reached_from_here(fill->target))
		return -EXDEV;
	if (fill->attached)
		return zeros_supply_ahead(&queue->zeros, &queue->staging, unit, fill->target);
	if (target_allows_staging(fill->target)) {
		error = mover_supply_zeros(&queue->staging, unit, fill->target);
		if (!error || error == -EBUSY)
			return error;
	}
	error = sys_advise(unit, MADV_POPULATE_WRITE);
	if (!error)
		counter_add(COUNTER_PAGER_POPULATED_BYTES, unit.size);
	return error;
}

bool fill_step(struct fill_queue *queue)
{
	struct fill *fill = &queue->fills[0];
	struct span unit;

	if (!queue->count)
		return false;
	if (!load_core_is_free(&queue->load)) {
		fill_clear(queue);
		return true;
	}
	unit = (struct span){ fill->units.start + fill->done, geometry_unit() };
	fill->done += unit.size;
	PROBE2(pager_fill, unit.start, unit.size);
	if (fill_unit(queue, fill, unit) || fill->done == fill->units.size)
		fill_remove(queue, fill);
	return true;
}

void fill_check(const struct fill_queue *queue)
{
	size_t attached = 0;

	REQUIRE(queue->count <= FILLS_MAX);
	for (const struct fill *fill = queue->fills; fill < queue->fills + queue->count; fill++) {
		REQUIRE(!(((uintptr_t)fill->units.start | fill->units.size | fill->done) %
			  geometry_unit()));
		REQUIRE(fill->done < fill->units.size && (!fill->done || fill == queue->fills));
		REQUIRE(!fill->attached || (fill->attached->start == fill->units.start &&
					    fill->attached->size == fill->units.size));
		for (const struct fill *other = queue->fills; other < fill; other++)
			REQUIRE(!span_overlaps(other->units, fill->units));
		attached += fill->attached != NULL;
	}
	owners_for_each(range, OWNER_ZEROS)
		attached -= range->faults == &queue->zeros.faults;
	REQUIRE(!attached && !queue->zeros.ahead);
	staging_check(&queue->staging);
	load_check(&queue->load);
}
