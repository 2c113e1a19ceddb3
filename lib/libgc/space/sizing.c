/* SPDX-License-Identifier: MIT */
/*
 * The heap is sized as libgc's users expect. A full collection sets a headroom by the work that the
 * next will take; the heap grows until that is spent, and then goes on using the size that it has.
 *
 * Young collections only fill that room more cheaply: they never make the heap grow. A round
 * is a full collection and the young ones after it. If a round costs more for each byte allocated than
 * the full collection alone would have, tracking is turned off, each time for twice as long.
 *
 * Finalizers and links count as allocation. Where they are much of it, the heap collects once its headroom is
 * spent, and does not first use up the size that it has.
 */
#include "libgc/space/sizing.h"

#include "base/kernel/clock.h"
#include "base/settings.h"
#include "libgc/space/debt.h"
#include "libgc/space/meta.h"

#define HEADROOM_MIN MIB

/* The size that a heap keeps is at most this many times what it needs, plus this much. */
#define KEPT_TIMES 4
#define KEPT_FIXED (32 * MIB)

/* From this share of the allocation, finalizers and links count as much of it. */
#define RECORDS_SHARE 4

/* Under GC_dont_expand, a heap counts as full with less than this share free. */
#define FULL_SHARE 16

/* The headroom has room for at least so many of the largest objects. */
#define LARGE_PER_CYCLE 4

/* This share of the headroom is allocated between an abandoned collection and the next try. */
#define RETRY_SHARE 4

/* Premarking is taken to have kept at most this many times the garbage that it found. */
#define FLOATING_TIMES 4

#define TRACKED_COST_MIN (500 * MICROSECOND)
#define SURVIVING_SHARE 4
#define PROFIT_MIN 1.1
#define REST_MIN 2

static struct {
	size_t capacity;
	size_t floor; /* the least capacity, which the program has asked for */

	size_t put_off_until; /* the pacer's budget, after an abandoned collection; or 0 */
	size_t largest;	      /* size so far, as of the last change of the capacity or limit */

	size_t largest_batch;	  /* since the last collection */
	bool is_hastened;	  /* finalizers have brought the next collection forward */
	uint64_t recycled_before; /* the last collection */

	double survival; /* the share of the allocation before the last collection that it kept */

	/* As the round began. */
	size_t room;
	size_t floating; /* of what was taken to be live */
	uint64_t full_cost;
	uint64_t unshared_cost; /* of that, what more markers would not have lessened */

	uint64_t round_cost;
	size_t round_spent;
	size_t young_count;

	/* Of the last young collection; 0 if there has been none since tracking began. */
	uint64_t young_cost;
	size_t survivors;
} sizing;

void sizing_init(void)
{
	sizing.capacity = HEADROOM_MIN;
	gc_pacer_init(&cells.pacer, SIZE_MAX, HEADROOM_MIN, HEADROOM_MIN);
}

void sizing_spend(size_t size)
{
	sizing.largest_batch = size_max(sizing.largest_batch, size);
	cells.pacer.spent += size;
	cells.stats.used += size;
	cells.stats.allocated += size;
}

void sizing_refund(size_t size)
{
	gc_pacer_refund(&cells.pacer, size);
	cells.stats.used -= size;
}

void fallow_cells_count(size_t allocated, size_t freed)
{
	fallow_cells_lock();
	cells.stats.allocated += allocated;
	cells.stats.freed += freed;
	fallow_cells_unlock();
}

bool sizing_is_due(size_t size)
{
	const size_t records = debt_weight();

	if (meta_occupied() + records + size <= sizing.capacity)
		return false;
	return cells.pacer.spent + records >= cells.pacer.budget ||
	       (cells.pacer.spent >= sizing.capacity / FULL_SHARE &&
		cells.client->policy().grows_only_when_full &&
		meta_occupied() + size > cells.blocks.committed);
}

size_t sizing_spent(void)
{
	return cells.pacer.spent + debt_weight();
}

size_t sizing_left(void)
{
	const size_t capacity = size_excess(sizing.capacity, meta_occupied() + debt_weight());
	const size_t budget = size_excess(cells.pacer.budget, sizing_spent());

	return size_min(size_max(capacity, budget),
			size_excess(cells.pacer.limit, cells.stats.used));
}

bool sizing_is_pressed(void)
{
	const size_t records = debt_weight();

	if (!records || meta_occupied() + records <= sizing.floor ||
	    cells.pacer.spent + records < sizing.put_off_until)
		return false;
	sizing.is_hastened = debt_is_urgent();
	return sizing.is_hastened || (cells.pacer.spent + records >= cells.pacer.headroom &&
				      records >= cells.pacer.spent / RECORDS_SHARE);
}

void sizing_put_off(void)
{
	cells.pacer.budget = sizing_spent() + cells.pacer.headroom / RETRY_SHARE;
	sizing.put_off_until = cells.pacer.budget;
}

/* The allocation that a collection has made room for. One that finalizers hasten counts as a full one would. */
static size_t sizing_gain(void)
{
	return sizing.is_hastened ? size_max(cells.pacer.spent, sizing.room) : cells.pacer.spent;
}

enum fallow_collection sizing_choose(void)
{
	const size_t promoted = size_excess(cells.stats.live, cells.pacer.live);
	const double gain = (double)size_excess(sizing.room, promoted + sizing.survivors);
	const double spent = (double)(sizing.round_spent + sizing_gain());

	if (!cells.may_be_young || sizing.young_count >= cells.policy.most_young)
		return FALLOW_COLLECT_FULL;
	/* A young collection is worth having if its bytes come cheaper than the round's have so far. */
	return settings.stress || (double)sizing.young_cost * spent <
					  (double)sizing.round_cost * gain ?
		       FALLOW_COLLECT_YOUNG :
		       FALLOW_COLLECT_FULL;
}

static bool sizing_round_paid(void)
{
	const double spent = (double)(sizing.round_spent + sizing_gain());

	return PROFIT_MIN * (double)sizing.round_cost * (double)sizing.room <
	       (double)sizing.full_cost * spent;
}

static bool sizing_wants_tracking(const struct sizing_report *report)
{
	const struct cell_counts *counts = &report->counts;

	if (!cells.policy.most_young || settings.stress)
		return cells.policy.most_young;
	/* Only a full collection lets the next link of an old chain of ordered finalizers run. */
	if (report->finalizers.dead > 2 * report->finalizers.due &&
	    report->resurrected.bytes > counts->live / SURVIVING_SHARE)
		return false;
	if (cells.may_be_young && sizing_round_paid()) {
		cells.written.last_rest = 0;
		return true;
	}
	if (cells.may_be_young)
		gc_written_back_off(&cells.written, cells.written.last_rest ? 0 : REST_MIN);
	sizing.young_cost = sizing.survivors = 0;
	if (cells.written.rest) {
		cells.written.rest--;
		return false;
	}
	return report->cost >= TRACKED_COST_MIN && counts->trackable >= counts->scanned / 2 &&
	       size_excess(counts->live, cells.stats.live) < sizing_gain() / SURVIVING_SHARE;
}

static size_t sizing_size(void)
{
	return size_max(cells.blocks.committed, size_min(sizing.capacity, cells.pacer.limit));
}

/* A heap of a few large objects that die young would otherwise scan the last of them after each. */
static size_t sizing_least_headroom(size_t live, size_t scanned)
{
	const size_t least = size_max(HEADROOM_MIN, cells.policy.least_headroom);
	const bool has_grown = size_excess(live, cells.stats.live) > cells.pacer.spent / 2;

	return has_grown ?
		       least :
		       size_max(least, LARGE_PER_CYCLE * size_min(sizing.largest_batch, scanned));
}

/*
 * Premarking keeps cells that die after it has marked them. They must not make the heap larger, or the next
 * collection would take longer and keep more. So where cells are dying, the part of a rise in what is live that
 * came during premarking is not believed, then or later.
 */
static size_t sizing_floating(const struct sizing_report *report)
{
	const size_t live = report->counts.live, meanwhile = report->allocated_meanwhile;
	const size_t rise = size_excess(live, size_excess(cells.pacer.live, sizing.floating));
	const size_t most = size_min(size_min(rise, meanwhile),
				     FLOATING_TIMES * size_excess(cells.stats.used, live));
	const double share =
		(double)meanwhile / (double)(sizing.round_spent + cells.pacer.spent + 1);

	sizing.floating = size_min(most, size_max(sizing.floating, (size_t)(share * (double)rise)));
	return sizing.floating;
}

static size_t sizing_headroom(const struct sizing_report *report, size_t floating)
{
	const struct cell_bytes soon_free = debt_soon_free(report->finalizers, report->resurrected);
	const size_t live = size_excess(report->counts.live, soon_free.bytes + floating);
	const size_t scanned =
		size_min(size_excess(report->counts.scanned, soon_free.scanned), live);
	const size_t headroom = size_max(
		gc_pacer_headroom_for_work(live, scanned, report->root_bytes, cells.policy.divisor),
		sizing_least_headroom(live, scanned));
	const size_t room = size_excess(sizing_size(), report->counts.live);

	return cells.policy.grows_only_when_full && room > sizing_size() / FULL_SHARE ?
		       size_min(headroom, room) :
		       headroom;
}

static void sizing_begin_round(const struct sizing_report *report, size_t floating)
{
	const size_t headroom = sizing_headroom(report, floating);
	size_t needed;

	sizing.largest = size_max(sizing.largest, sizing_size());
	gc_pacer_set_headroom(&cells.pacer, report->counts.live,
			      headroom - size_min(floating, headroom / 2), cells.blocks.committed);
	needed = cells.pacer.live + cells.pacer.headroom;
	if (!report->allocated_meanwhile)
		sizing.capacity = size_max(sizing.capacity, report->occupied_before);
	sizing.capacity = size_clamp(sizing.capacity, needed, KEPT_TIMES * needed + KEPT_FIXED);
	sizing.capacity = size_max(sizing.capacity, sizing.floor);
	sizing.room = sizing.capacity - cells.pacer.live;
	sizing.full_cost = report->cost;
	sizing.unshared_cost = report->unshared_cost;
	sizing.round_cost = sizing.round_spent = sizing.young_count = 0;
}

struct sizing_plan sizing_learn(const struct sizing_report *report)
{
	struct cells_stats *stats = &cells.stats;
	const size_t live = report->counts.live;
	struct sizing_plan plan = { .wants_tracking = true };

	sizing.survival = (double)size_min(size_excess(live, stats->live), cells.pacer.spent) /
			  (double)(cells.pacer.spent + 1);
	if (report->kind == FALLOW_COLLECT_YOUNG) {
		sizing.survivors = size_excess(live, stats->live);
		sizing.round_spent += sizing_gain();
		sizing.young_count++;
	} else {
		plan.wants_tracking = sizing_wants_tracking(report);
		sizing_begin_round(report, sizing_floating(report));
		plan.has_shrunk = cells.blocks.committed > 2 * sizing.capacity &&
				  !cells.policy.keeps_empty_blocks;
	}
	gc_pacer_set_budget(&cells.pacer, &(struct gc_outcome){ .occupied = live }, false);
	stats->reclaimed = stats->used - live;
	stats->reclaimed_in_all += stats->reclaimed;
	stats->live = stats->used = live;
	sizing.is_hastened = false;
	sizing.put_off_until = 0;
	sizing.largest_batch = 0;
	sizing.recycled_before = relaxed_load(&cells.recycled);
	stats->allocated_before = stats->allocated + sizing.recycled_before;
	stats->freed = 0;
	return plan;
}

void sizing_conclude(enum fallow_collection kind, uint64_t cost)
{
	sizing.round_cost += cost;
	if (kind == FALLOW_COLLECT_YOUNG)
		sizing.young_cost = cost;
}

uint64_t sizing_expected_work(enum fallow_collection kind)
{
	const double live = (double)cells.stats.live +
			    sizing.survival * (double)(sizing_spent() + sizing_left());

	if (kind == FALLOW_COLLECT_YOUNG && sizing.young_cost)
		return sizing.young_cost;
	return (uint64_t)((double)(sizing.full_cost - sizing.unshared_cost) * live /
			  (double)size_max(cells.pacer.live, HEADROOM_MIN));
}

bool fallow_cells_widen(size_t size)
{
	const size_t limit = size_min(cells.pacer.limit, REGION_SIZE_MAX);
	const size_t now = size_max(sizing.floor, cells.blocks.committed);

	cells_assert_locked();
	if (size > size_excess(limit, now))
		return false;
	sizing.floor = now + size;
	sizing.capacity = size_max(sizing.capacity, sizing.floor);
	cells.client->notify(CELLS_RESIZED);
	return true;
}

void fallow_cells_set_limit(size_t limit)
{
	cells_assert_locked();
	sizing.largest = size_max(sizing.largest, sizing_size());
	cells.pacer.limit = limit;
}

struct cells_stats fallow_cells_stats(void)
{
	const uint64_t recycled = relaxed_load(&cells.recycled);
	struct cells_stats stats = cells.stats;

	stats.committed = cells.blocks.committed;
	stats.pause = cells.pacer.last_pause[stats.kind];
	stats.full_pauses = cells.pacer.total_pause[FALLOW_COLLECT_FULL];
	stats.size = sizing_size();
	stats.largest = size_max(size_max(sizing.largest, stats.size), cells.blocks.peak);
	stats.allocated += recycled;
	stats.freed += size_excess(recycled, sizing.recycled_before);
	return stats;
}
