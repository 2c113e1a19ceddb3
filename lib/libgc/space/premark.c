/* SPDX-License-Identifier: MIT */
/*
 * The runway is what may be allocated until the collection is due. Along it, the program helps only as far as the
 * background falls behind the plan. Past it, the program is slowed down, and past the overshoot it waits.
 */
#include "libgc/space/premark.h"

#include "base/kernel/geometry.h"
#include "base/settings.h"
#include "libgc/space/grey.h"
#include "libgc/space/sizing.h"
#include "libgc/space/suspend.h"
#include "libgc/space/sweep.h"

/* Shorter than a precise heap's, since no nursery has to shrink for it. */
#define PAUSE_GOAL (15 * MILLISECOND)

/* The background is given this many times the time that it should need. */
#define MARGIN 1.2

/* The runway, in eighths of the room between two collections. */
#define LEAST_EIGHTHS 1
#define MOST_EIGHTHS 6
#define UNHELPED_EIGHTHS 2

/* Of the heap. The plan may use the first half. */
#define OVERSHOOT_SHARE 16

/* Under FALLOW_STRESS slices are short, and there is to be time for rounds. */
#define STRESS_RUNWAY (16 * MIB)

/* The allowance doubles at every second try, and the last has no limit. */
#define TRIES_MAX 10

/* After so many rounds, one that is not much shorter than the last is the last. */
#define ROUNDS_LEAST 3

/* Premarking was of no use if the last pause takes this share of the work. */
#define USELESS_SHARE 3

#define REST_MAX 32

#define THREADS_PER_MARKER 2

/* The collection under way. */
static struct {
	unsigned int tries;
	unsigned int rounds;	 /* since the last try */
	uint64_t round_began_at; /* by grey_time() */
	uint64_t last_round;	 /* what the one before took */
	uint64_t expected;	 /* work */
	uint64_t late_assists;	 /* past the end of the runway */
	size_t spent_before;
	size_t runway;
	size_t most_overshoot;
	struct premark_bill bill;
} premark;

static struct {
	bool is_unhelped;	/* there was no core for a background marker */
	unsigned int rest;	/* how many more collections are to be made in one pause */
	unsigned int last_rest; /* the length of the last rest */
} history;

static uint64_t premark_goal(void)
{
	return gc_pacer_pause_goal(0, PAUSE_GOAL);
}

bool premark_is_stressed(void)
{
	return settings.stress && settings.pause && settings.pause != NEVER;
}

/* The estimate is rough. */
bool premark_is_needed(void)
{
	return !history.rest && cells.policy.may_premark &&
	       sizing_expected_work(sizing_choose()) > premark_goal() / 3 * 2;
}

bool premark_is_due(size_t size)
{
	size_t left, spent, eighth;
	double wanted;

	if (!premark_is_needed())
		return false;
	left = sizing_left();
	spent = sizing_spent();
	eighth = (spent + left) / 8;
	left = size_excess(left, size);
	if (left > (history.is_unhelped ? UNHELPED_EIGHTHS : MOST_EIGHTHS) * eighth)
		return false;
	/* It takes the program to go on allocating at the rate at which it has been. */
	wanted = (double)spent / (double)(clock_now() - cells.pacer.ended_at + 1) *
		 (double)sizing_expected_work(sizing_choose()) * MARGIN;
	return history.is_unhelped || left <= LEAST_EIGHTHS * eighth || (double)left <= wanted;
}

static size_t premark_count_markers(void)
{
	size_t threads = 0;

	for (const struct list *link = cells.world.mutators.next; link != &cells.world.mutators;
	     link = link->next)
		threads++;
	return gc_markers_available(cells.policy.markers, 2 + threads / THREADS_PER_MARKER) - 1;
}

bool premark_prepare(void)
{
	/* Finalizers may have brought it forward. */
	const size_t left =
		size_min(sizing_left(), sizing_spent() / (8 - MOST_EIGHTHS) * MOST_EIGHTHS);
	size_t markers;

	ASSERT(!cells.is_premarking);
	if (!cells.policy.may_premark || suspend_is_in_force() ||
	    !gc_written_open(&cells.written) || !grey_open(markers = premark_count_markers())) {
		history.rest += !history.rest;
		return false;
	}
	history.is_unhelped = !markers;
	premark =
		(typeof(premark)){ .expected = sizing_expected_work(sizing_choose()),
				   .spent_before = sizing_spent(),
				   .runway = premark_is_stressed() ? STRESS_RUNWAY : left,
				   .most_overshoot = (cells.stats.used + left) / OVERSHOOT_SHARE };
	cells.is_premarking = true;
	return true;
}

uint64_t premark_allowance(void)
{
	if (premark.tries >= TRIES_MAX)
		return NEVER;
	/* The first only has to find the roots. */
	if (!premark.tries)
		return 0;
	return premark_goal() / 2 << premark.tries / 2;
}

static bool premark_may_have_pointers(const struct gc_block *block)
{
	return !block->is_huge || cell_page(block->span.start)->scan != CELL_SCAN_NOTHING;
}

static bool premark_take_written(struct span pages, UNUSED void *unused)
{
	if (gc_block_of(pages.start)->first->is_tracked)
		premark.bill.written_pages += pages.size / geometry_page();
	grey_add_pages(pages);
	return true;
}

/* The slabs that need a callback wait for the next try. */
static void premark_take_overflow(struct gc_block *block)
{
	for (uint64_t rest = block->overflow; rest; rest &= rest - 1) {
		const struct cell_slab slab = cell_slab_around(meta_first(meta_of(block), rest));

		if (slab.page.scan == CELL_SCAN_CALLBACK)
			continue;
		block->overflow &= ~(rest & -rest);
		grey_add_pages(slab.span);
	}
}

/*
 * No slice may be under way: it could miss a pointer into a block that is newer than its copy of the heap's bounds,
 * on a page that no longer counts as written. Without a tracker, the next try takes every page as written.
 */
static void premark_begin_round(void)
{
	grey_stop_markers();
	gc_written_advance(&cells.written, premark_may_have_pointers, premark_take_written, NULL);
	gc_for_each_block(block, &cells.blocks)
		premark_take_overflow(block);
	premark.last_round = grey_time() - premark.round_began_at;
	premark.round_began_at = grey_time();
	premark.rounds++;
}

void premark_go_on(enum fallow_collection kind, uint64_t started_at)
{
	cells.premarked_kind = kind;
	premark.tries++;
	premark.rounds = 0;
	premark_begin_round();
	grey_add_stack();
	grey_start_markers();
	premark.bill.time += clock_now() - started_at;
}

static bool premark_has_converged(void)
{
	const uint64_t round = grey_time() - premark.round_began_at;

	return round < premark_goal() / 4 ||
	       (premark.rounds >= ROUNDS_LEAST && round > premark.last_round / 4 * 3);
}

static size_t premark_used(void)
{
	return size_excess(sizing_spent(), premark.spent_before);
}

static size_t premark_planned(void)
{
	return premark.runway + premark.most_overshoot / 2 + 1;
}

/*
 * The nanoseconds of marking that the program owes. Past the plan, what the background has done no longer
 * counts: only slowing the program down can make the rounds shorter.
 */
static uint64_t premark_owed(void)
{
	const size_t used = premark_used(), planned = premark_planned();
	const uint64_t done = grey_time();

	if (used <= planned)
		return size_excess(
			(uint64_t)((double)premark.expected * (double)used / (double)planned),
			done);
	return size_excess(
		(uint64_t)((double)size_max(premark.expected, done) * (double)(used - planned) /
			   (double)(planned - premark.runway)),
		premark.late_assists);
}

static void premark_assist(uint64_t began_at, uint64_t owed)
{
	grey_assist(began_at + size_min(owed, premark_goal() / 2));
	if (premark_used() > premark_planned())
		premark.late_assists += clock_now() - began_at;
}

bool premark_is_overdue(void)
{
	return premark_used() > premark.runway + premark.most_overshoot;
}

enum premark_need premark_step(bool is_idle)
{
	const uint64_t owed = is_idle ? NEVER : premark_is_stressed() ? 1 : premark_owed();
	const enum grey_state state = grey_state();
	uint64_t began_at;

	if (state == GREY_LOST || (state == GREY_EMPTY && premark_has_converged()))
		return PREMARK_NEEDS_TRY;
	if (premark_is_overdue())
		return PREMARK_NEEDS_END;
	if (state == GREY_BUSY && !owed) {
		grey_start_markers();
		return PREMARK_NEEDS_NOTHING;
	}
	began_at = clock_now();
	if (state == GREY_EMPTY) {
		premark_begin_round();
		premark.bill.time += clock_now() - began_at;
	}
	grey_start_markers();
	if (state == GREY_BUSY)
		premark_assist(began_at, owed);
	gc_pacer_count_pause(&cells.pacer, clock_now() - began_at);
	return PREMARK_NEEDS_NOTHING;
}

void premark_hurry(void)
{
	grey_start_markers();
	grey_assist(NEVER);
	premark.tries = TRIES_MAX;
}

bool premark_resume(void)
{
	if (!cells.is_premarking || !premark.tries)
		return false;
	grey_stop_markers();
	if (grey_state() == GREY_EMPTY && gc_written_is_sound(&cells.written))
		return true;
	premark_abandon();
	return false;
}

struct premark_bill premark_end(uint64_t pause)
{
	struct premark_bill bill = premark.bill;

	if (!cells.is_premarking) {
		history.rest -= history.rest > 0;
		return (struct premark_bill){ 0 };
	}
	bill.time += grey_time();
	bill.allocated = premark_used();
	bill.last_pause = pause;
	cells.pacer.concurrent_collections += premark.tries > 0;
	grey_close();
	cells.is_premarking = false;
	return bill;
}

void premark_review(const struct premark_bill *bill)
{
	const bool was_useless =
		bill->last_pause > premark_goal() && bill->last_pause > bill->time / USELESS_SHARE;

	if (was_useless && !settings.stress)
		history.rest = history.last_rest =
			(unsigned int)size_min(2 * history.last_rest + 1, REST_MAX);
	else if (bill->time && cells.premarked_kind != FALLOW_COLLECT_YOUNG)
		history.last_rest = 0;
}

void premark_abandon(void)
{
	if (!cells.is_premarking)
		return;
	grey_close();
	gc_tracer_abandon(cells.tracer);
	cell_sweep_blacken();
	cells.is_premarking = cells.may_be_young = false;
}

void fallow_cells_hold_markers(void)
{
	cells_assert_locked();
	grey_stop_markers();
}
