/* SPDX-License-Identifier: MIT */
/*
 * The heap is sized as libgc's users expect. A full collection sets a headroom by the work that the
 * next will take; the heap grows until that is spent, and then goes on using the size that it has.
 *
 * Young collections only fill that room more cheaply: the heap never grows on their word. A round
 * is a full collection and the young ones after it. One that cost more for each byte allocated than
 * the full one alone would have turns tracking off, each time for twice as long.
 *
 * Finalizers and links count as allocation. Where they are much of it, the heap collects once its headroom is
 * spent, and does not first use up the size that it has.
 */
#include "heap/cells/pace.h"

#include "base/kernel/clock.h"
#include "base/settings.h"
#include "heap/cells/burden.h"
#include "heap/cells/plot.h"

#define HEADROOM_MIN MIB

/* libgc grows in steps of a third, and so by about this share more than it needs. */
#define STEP_SHARE 6

/* The size that a heap keeps is at most this many times what it needs, and this much. */
#define KEPT_TIMES 4
#define KEPT_FIXED (32 * MIB)

/* Records are much of the allocation from this share. */
#define RECORDS_SHARE 4

/* A heap that is to grow only when it is full is so with less than this share free. */
#define FULL_SHARE 16

/* So many large objects at least are allocated for each time that as many bytes are scanned. */
#define LARGE_PER_CYCLE 4

/* Of the headroom, between an abandoned collection and the next try. */
#define RETRY_SHARE 4

#define TRACKED_COST_MIN (500 * MICROSECOND)
#define SURVIVING_SHARE 4
#define PROFIT_MIN 1.1
#define REST_MIN 2
#define REST_MAX 64

static struct {
	size_t capacity;
	size_t floor;	      /* under the capacity, which the program has asked for */
	size_t allowance;     /* that may be spent whatever the capacity */
	size_t put_off_until; /* the allowance, after an abandoned collection; or 0 */
	size_t largest; /* that the size has been, as of the last change of the capacity or limit */

	size_t largest_claim;	  /* since the last collection */
	bool is_hastened;	  /* the next one, by finalizers */
	uint64_t recycled_before; /* the last one */

	/* As the round began. */
	size_t live;
	size_t headroom;
	size_t room;
	uint64_t full_cost;
	uint64_t unshared_cost; /* of that, what more markers would not have lessened */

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
	pace.capacity = pace.allowance = pace.headroom = HEADROOM_MIN;
	pace.next_rest = REST_MIN;
}

void pace_spend(size_t size)
{
	pace.largest_claim = size_max(pace.largest_claim, size);
	cells.figures.spent += size;
	cells.figures.used += size;
	cells.figures.allocated += size;
}

void pace_refund(size_t size)
{
	cells.figures.spent = size_excess(cells.figures.spent, size);
	cells.figures.used -= size;
}

void fallow_cells_count(size_t allocated, size_t freed)
{
	cells.figures.allocated += allocated;
	cells.figures.freed += freed;
}

bool pace_is_due(size_t size)
{
	const size_t records = burden_weight();

	if (plots_occupied() + records + size <= pace.capacity)
		return false;
	return cells.figures.spent + records >= pace.allowance ||
	       (cells.figures.spent >= pace.capacity / FULL_SHARE &&
		cells.client->policy().grows_only_when_full &&
		plots_occupied() + size > cells.heap->committed);
}

bool pace_is_pressed(void)
{
	const size_t records = burden_weight();

	if (!records || plots_occupied() + records <= pace.floor ||
	    cells.figures.spent + records < pace.put_off_until)
		return false;
	pace.is_hastened = burden_is_urgent(pace.is_tracking);
	return pace.is_hastened || (cells.figures.spent + records >= pace.headroom &&
				    records >= cells.figures.spent / RECORDS_SHARE);
}

void pace_demand_full(void)
{
	pace.is_tracking = false;
}

bool pace_allows_young(void)
{
	return pace.is_tracking;
}

void pace_put_off(void)
{
	pace.allowance = cells.figures.spent + burden_weight() + pace.headroom / RETRY_SHARE;
	pace.put_off_until = pace.allowance;
}

/* A hastened collection would have come as soon had it been a full one, so it has earned what that would. */
static size_t pace_earned(void)
{
	return pace.is_hastened ? size_max(cells.figures.spent, pace.room) : cells.figures.spent;
}

enum fallow_collection pace_choose(void)
{
	const size_t promoted = size_excess(cells.figures.live, pace.live);
	const double gain = (double)size_excess(pace.room, promoted + pace.survivors);
	const double spent = (double)(pace.round_spent + pace_earned());

	if (!pace.is_tracking || pace.young_count >= cells.policy.most_young)
		return FALLOW_COLLECT_FULL;
	/* It is worth having if its bytes come cheaper than the round's have so far. */
	return settings.stress || (double)pace.young_cost * spent < (double)pace.round_cost * gain ?
		       FALLOW_COLLECT_YOUNG :
		       FALLOW_COLLECT_FULL;
}

static bool pace_round_paid(void)
{
	const double spent = (double)(pace.round_spent + pace_earned());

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
	       size_excess(census->live, cells.figures.live) < pace_earned() / SURVIVING_SHARE;
}

static size_t pace_size(void)
{
	return size_max(cells.heap->committed, size_min(pace.capacity, cells.heap->sizing.limit));
}

/* A heap of a few large objects that die young would otherwise scan the last of them after each. */
static size_t pace_least_headroom(size_t live, size_t scanned)
{
	const size_t least = size_max(HEADROOM_MIN, cells.policy.least_headroom);
	const bool has_grown = size_excess(live, cells.figures.live) > cells.figures.spent / 2;

	return has_grown ? least :
			   size_max(least, LARGE_PER_CYCLE * size_min(pace.largest_claim, scanned));
}

static size_t pace_headroom(const struct pace_lesson *lesson)
{
	const struct mark_tally soon_free = burden_soon_free(lesson->finalizers, lesson->reprieved);
	const size_t live = size_excess(lesson->census.live, soon_free.bytes);
	const size_t scanned =
		size_min(size_excess(lesson->census.scanned, soon_free.scanned), live);
	const size_t share =
		(2 * scanned + (live - scanned) / 4 + lesson->root_bytes) / cells.policy.divisor;
	const size_t headroom =
		size_max(share + share / STEP_SHARE, pace_least_headroom(live, scanned));
	const size_t room = size_excess(pace_size(), lesson->census.live);

	return cells.policy.grows_only_when_full && room > pace_size() / FULL_SHARE ?
		       size_min(headroom, room) :
		       headroom;
}

static void pace_begin_round(const struct pace_lesson *lesson)
{
	size_t needed;

	pace.largest = size_max(pace.largest, pace_size());
	pace.live = lesson->census.live;
	pace.headroom = pace_headroom(lesson);
	needed = pace.live + pace.headroom;
	pace.capacity = size_clamp(size_max(pace.capacity, lesson->occupied_before), needed,
				   KEPT_TIMES * needed + KEPT_FIXED);
	pace.capacity = size_max(pace.capacity, pace.floor);
	pace.room = pace.capacity - pace.live;
	pace.full_cost = lesson->cost;
	pace.unshared_cost = lesson->unshared_cost;
	pace.round_cost = pace.round_spent = pace.young_count = 0;
}

struct pace_advice pace_learn(const struct pace_lesson *lesson)
{
	struct cells_figures *figures = &cells.figures;
	const size_t live = lesson->census.live;
	struct pace_advice advice = { .wants_tracking = true };

	if (lesson->kind == FALLOW_COLLECT_YOUNG) {
		pace.survivors = size_excess(live, figures->live);
		pace.round_spent += pace_earned();
		pace.young_count++;
	} else {
		advice.wants_tracking = pace_wants_tracking(lesson);
		pace_begin_round(lesson);
		advice.has_shrunk = cells.heap->committed > 2 * pace.capacity &&
				    !cells.policy.keeps_empty_tracts;
	}
	pace.allowance = size_max(size_excess(pace.live + pace.headroom, live), LEAF_SIZE);
	figures->reclaimed = figures->used - live;
	figures->reclaimed_in_all += figures->reclaimed;
	figures->live = figures->used = live;
	pace.is_hastened = false;
	pace.put_off_until = 0;
	pace.largest_claim = 0;
	pace.recycled_before = relaxed_load(&cells.recycled);
	figures->allocated_before = figures->allocated + pace.recycled_before;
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
	return kind == FALLOW_COLLECT_YOUNG && pace.young_cost ?
		       pace.young_cost :
		       pace.full_cost - pace.unshared_cost;
}

bool fallow_cells_widen(size_t size)
{
	const size_t limit = size_min(cells.heap->sizing.limit, REGION_SIZE_MAX);
	const size_t now = size_max(pace.floor, cells.heap->committed);

	if (size > size_excess(limit, now))
		return false;
	pace.floor = now + size;
	pace.capacity = size_max(pace.capacity, pace.floor);
	cells.client->hear(CELLS_RESIZED);
	return true;
}

void fallow_cells_set_limit(size_t limit)
{
	pace.largest = size_max(pace.largest, pace_size());
	cells.heap->sizing.limit = limit;
}

struct cells_figures fallow_cells_figures(void)
{
	const uint64_t recycled = relaxed_load(&cells.recycled);
	struct cells_figures figures = cells.figures;

	figures.committed = cells.heap->committed;
	figures.size = pace_size();
	figures.largest = size_max(size_max(pace.largest, figures.size),
				   cells.heap->totals.peak_committed_bytes);
	figures.allocated += recycled;
	figures.freed += size_excess(recycled, pace.recycled_before);
	return figures;
}
