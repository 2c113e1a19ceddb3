/* SPDX-License-Identifier: MIT */
/*
 * The heap is sized as libgc's users expect. A full collection sets a headroom by the work that the
 * next will take; the heap grows until that is spent, and then goes on using the size that it has.
 *
 * Young collections only fill that room more cheaply: the heap never grows on their word. A round
 * is a full collection and the young ones after it. One that cost more for each byte allocated than
 * the full one alone would have turns tracking off, each time for twice as long.
 */
#include "heap/cells/pace.h"

#include "base/clock.h"
#include "base/settings.h"
#include "heap/cells/plot.h"

#define HEADROOM_MIN MIB

/* libgc grows in steps of a third, and so by about this share more than it needs. */
#define STEP_SHARE 6

/* The size that a heap keeps is at most this many times what it needs, and this much. */
#define KEPT_TIMES 4
#define KEPT_FIXED (32 * MIB)

#define TRACKED_COST_MIN (500 * MICROSECOND)
#define SURVIVING_SHARE 4
#define PROFIT_MIN 1.1
#define REST_MIN 2
#define REST_MAX 64

static struct {
	size_t capacity;
	size_t floor;	  /* under the capacity, which the program has asked for */
	size_t allowance; /* that may be spent whatever the capacity */

	/* As the round began. */
	size_t live;
	size_t headroom;
	size_t room;
	uint64_t full_cost;

	uint64_t round_cost;
	size_t round_spent;
	size_t young_count;

	/* Of the last young collection; 0 if there has been none since tracking began. */
	uint64_t young_cost;
	size_t survivors;

	bool is_tracking;
	unsigned int rest; /* rounds until it is tried again */
	unsigned int next_rest;
} pace;

void pace_init(void)
{
	pace.capacity = pace.allowance = HEADROOM_MIN;
	pace.next_rest = REST_MIN;
}

void pace_spend(size_t size)
{
	cells.figures.spent += size;
	cells.figures.used += size;
	cells.figures.allocated += size;
}

void pace_refund(size_t size)
{
	cells.figures.spent = size_excess(cells.figures.spent, size);
	cells.figures.used -= size;
	cells.figures.freed += size;
}

bool pace_is_due(size_t size)
{
	return cells.figures.spent >= pace.allowance && plots_occupied() + size > pace.capacity;
}

enum fallow_collection pace_choose(void)
{
	const size_t promoted = size_excess(cells.figures.live, pace.live);
	const double gain = (double)size_excess(pace.room, promoted + pace.survivors);
	const double spent = (double)(pace.round_spent + cells.figures.spent);

	if (!pace.is_tracking || pace.young_count >= cells.policy.most_young)
		return FALLOW_COLLECT_FULL;
	/* It is worth having if its bytes come cheaper than the round's have so far. */
	return settings.stress || (double)pace.young_cost * spent < (double)pace.round_cost * gain ?
		       FALLOW_COLLECT_YOUNG :
		       FALLOW_COLLECT_FULL;
}

static bool pace_round_paid(void)
{
	const double spent = (double)(pace.round_spent + cells.figures.spent);

	return PROFIT_MIN * (double)pace.round_cost * (double)pace.room <
	       (double)pace.full_cost * spent;
}

static bool pace_wants_tracking(const struct pace_lesson *lesson)
{
	const struct cells_census *census = &lesson->census;

	if (!cells.policy.most_young || settings.stress)
		return cells.policy.most_young;
	if (pace.is_tracking && pace_round_paid()) {
		pace.next_rest = REST_MIN;
		return true;
	}
	if (pace.is_tracking) {
		pace.rest = pace.next_rest;
		pace.next_rest = (unsigned int)size_min(2 * pace.next_rest, REST_MAX);
	}
	pace.young_cost = pace.survivors = 0;
	if (pace.rest) {
		pace.rest--;
		return false;
	}
	return lesson->cost >= TRACKED_COST_MIN && census->trackable >= census->scanned / 2 &&
	       size_excess(census->live, cells.figures.live) <
		       cells.figures.spent / SURVIVING_SHARE;
}

static void pace_begin_round(const struct pace_lesson *lesson)
{
	const struct cells_census *census = &lesson->census;
	const size_t work =
		2 * census->scanned + (census->live - census->scanned) / 4 + lesson->root_bytes;
	const size_t headroom = work / cells.policy.divisor;
	size_t needed;

	pace.live = census->live;
	pace.headroom = size_max(headroom + headroom / STEP_SHARE,
				 size_max(HEADROOM_MIN, cells.policy.least_headroom));
	needed = pace.live + pace.headroom;
	pace.capacity = size_clamp(size_max(pace.capacity, lesson->occupied_before), needed,
				   KEPT_TIMES * needed + KEPT_FIXED);
	pace.capacity = size_max(pace.capacity, pace.floor);
	pace.room = pace.capacity - pace.live;
	pace.full_cost = lesson->cost;
	pace.round_cost = pace.round_spent = pace.young_count = 0;
}

struct pace_advice pace_learn(const struct pace_lesson *lesson)
{
	struct cells_figures *figures = &cells.figures;
	const size_t live = lesson->census.live;
	struct pace_advice advice = { .wants_tracking = true };

	if (lesson->kind == FALLOW_COLLECT_YOUNG) {
		pace.survivors = size_excess(live, figures->live);
		pace.round_spent += figures->spent;
		pace.young_count++;
	} else {
		advice.wants_tracking = pace_wants_tracking(lesson);
		pace_begin_round(lesson);
		advice.has_shrunk = cells.heap->committed > 2 * pace.capacity;
	}
	pace.allowance = size_max(size_excess(pace.live + pace.headroom, live), LEAF_SIZE);
	figures->reclaimed = figures->used - live;
	figures->reclaimed_in_all += figures->reclaimed;
	figures->live = figures->used = live;
	figures->allocated_before = figures->allocated;
	figures->spent = figures->freed = 0;
	return advice;
}

void pace_conclude(enum fallow_collection kind, uint64_t cost, bool is_tracking)
{
	pace.is_tracking = is_tracking;
	pace.round_cost += cost;
	if (kind == FALLOW_COLLECT_YOUNG)
		pace.young_cost = cost;
}

uint64_t pace_expected_work(enum fallow_collection kind)
{
	return kind == FALLOW_COLLECT_YOUNG && pace.young_cost ? pace.young_cost : pace.full_cost;
}

bool fallow_cells_widen(size_t size)
{
	const size_t limit = size_min(cells.heap->sizing.limit, REGION_SIZE_MAX);
	const size_t now = size_max(pace.floor, cells.heap->committed);

	if (size > size_excess(limit, now))
		return false;
	pace.floor = now + size;
	pace.capacity = size_max(pace.capacity, pace.floor);
	return true;
}

void fallow_cells_set_limit(size_t limit)
{
	cells.heap->sizing.limit = limit;
}

struct cells_figures fallow_cells_figures(void)
{
	struct cells_figures figures = cells.figures;

	figures.committed = cells.heap->committed;
	figures.size =
		size_max(figures.committed, size_min(pace.capacity, cells.heap->sizing.limit));
	return figures;
}
