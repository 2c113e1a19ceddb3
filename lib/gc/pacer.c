/* SPDX-License-Identifier: MIT */
/* A nursery is small while little survives, so that it stays in the processor's caches, and grows as more does. */
#include "gc/pacer.h"

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/message.h"
#include "base/settings.h"
#include "base/threads/role.h"
#include "gc/metadata.h"
#include "profile/timeline.h"

#define NURSERY_MAX (256 * MIB)
#define GROW_SHARE 32	 /* it doubles if more than this share survives, */
#define SHRINK_SHARE 128 /* and shrinks if less than this does, */
#define CALM_TO_SHRINK 3 /* this many times running, */
#define SHRUNK_SHARE 64	 /* to where the same survivors would be this share */
#define YOUNG_PAUSE_WITHOUT_GOAL (10 * MILLISECOND)

/* A longer goal is no different, and would overflow. */
#define PAUSE_GOAL_MAX (3600 * SECOND)

/* Under a pause goal the nursery may be this small. It grows back by this share at a time. */
#define AFFORDABLE_MIN GC_BLOCK_SIZE
#define AFFORDABLE_STEP_SHARE 4

/* Nanoseconds. The first is what a remembered object or slot costs as a rule, and the others the most to expect. */
#define REMEMBERED_COST 40
#define REMEMBERED_COST_MOST 200
#define SURVIVING_BYTE_COST_MOST 4

/* The bytes that a young collection can promote in a nanosecond, when they lie together: at least, and as a rule. */
#define PROMOTION_SPEED 2
#define PROMOTION_SPEED_USUAL 4

#define BUDGET_MIN (4 * KIB)

#define HEADROOM_LEAST_SHARE 4
#define HEADROOM_MOST_TIMES 3
#define HEADROOM_WITHOUT_NURSERY (32 * MIB) /* it may be this much, however little is alive */
#define TIME_SHARE 16

/* The ceiling leaves this much room however little is alive, and a tenth of the live data whatever the goals. */
#define ROOM_LEAST (16 * MIB)
#define ROOM_LEAST_SHARE 10

/* Side metadata counts against the growth factor. */
#define METADATA_SHARE 32

/* libgc grows in steps of a third, and so by about this share more than it needs. */
#define STEP_SHARE 6

#define CGROUP_STEP (4 * MIB)

uint64_t gc_pacer_pause_goal(uint64_t option, uint64_t usual)
{
	const uint64_t chosen = option ?: settings.pause;

	return chosen == NEVER ? NEVER : size_min(chosen ?: usual, PAUSE_GOAL_MAX);
}

void gc_pacer_init(struct gc_pacer *pacer, size_t limit, size_t headroom, size_t budget)
{
	pacer->limit = limit;
	pacer->ceiling = SIZE_MAX;
	pacer->headroom = headroom;
	pacer->budget = budget;
	pacer->old_ended_at = clock_now();
	pacer->cgroup_checked_to = CGROUP_STEP;
}

/* Looks only as the heap reaches new heights: below them, its freed pages are still charged. */
bool gc_pacer_cgroup_allows(struct gc_pacer *pacer, size_t committed, size_t size, bool urgent)
{
	const size_t step = CGROUP_STEP + committed / 64;

	if (committed + size <= pacer->cgroup_checked_to || seccomp_is_expected())
		return true;
	/* A marker can open no file. */
	if (role_current != ROLE_HOST)
		return false;
	if (!pacer->cgroup.directory[0] && pacer->cgroup_checked_to == CGROUP_STEP)
		cgroup_find(&pacer->cgroup);
	/* Each margin leaves room to collect, and the wider one also to report the error. */
	pacer->cgroup_has_refused =
		!cgroup_has_room(&pacer->cgroup, size + (urgent ? step : 2 * step + GC_OVERSHOOT));
	if (pacer->cgroup_has_refused)
		return false;
	if (!urgent)
		pacer->cgroup_checked_to = committed + size + step;
	return true;
}

/* It takes the old spaces to go on filling at the rate at which they have been. */
size_t gc_pacer_headroom_for_time(const struct gc_pacer *pacer, const struct gc_outcome *outcome,
				  bool has_nursery)
{
	const size_t filled =
		has_nursery ? size_excess(outcome->occupied_before, pacer->live) : pacer->spent;
	const uint64_t interval = outcome->started_at - pacer->old_ended_at + 1;
	const double wanted =
		(double)filled * (double)outcome->pause * TIME_SHARE / (double)interval;
	const size_t most = size_max(HEADROOM_MOST_TIMES * outcome->occupied,
				     has_nursery ? 0 : HEADROOM_WITHOUT_NURSERY);

	ASSERT(outcome->kind != FALLOW_COLLECT_YOUNG);
	return wanted < (double)most ?
		       size_max((size_t)wanted, outcome->occupied / HEADROOM_LEAST_SHARE) :
		       most;
}

size_t gc_pacer_headroom_for_work(size_t live, size_t scanned, size_t root_bytes, size_t divisor)
{
	const size_t share = (2 * scanned + (live - scanned) / 4 + root_bytes) / divisor;

	ASSERT(scanned <= live);
	return share + share / STEP_SHARE;
}

void gc_pacer_set_headroom(struct gc_pacer *pacer, size_t live, size_t headroom, size_t committed)
{
	pacer->live = live;
	pacer->headroom = headroom;
	pacer->cgroup_has_refused = false;
	pacer->cgroup_checked_to =
		size_clamp(live + headroom + committed, 2 * CGROUP_STEP, pacer->cgroup_checked_to);
}

static size_t gc_pacer_wanted_ceiling(const struct gc_pacer *pacer)
{
	const struct gc_goals *goals = &pacer->goals;
	size_t ceiling = SIZE_MAX;

	if (goals->growth_factor > 0) {
		ceiling = (size_t)((double)pacer->live * goals->growth_factor);
		ceiling = size_max(ceiling - ceiling / METADATA_SHARE, pacer->live + ROOM_LEAST) +
			  goals->nursery_size;
	}
	return goals->soft_limit ? size_min(ceiling, goals->soft_limit) : ceiling;
}

/* A quarter of the room is kept for the nursery, and for holes that cannot be filled. */
void gc_pacer_set_ceiling(struct gc_pacer *pacer, size_t committed)
{
	const size_t live = pacer->live, holes = size_excess(committed, live);
	const size_t least =
		live + live / ROOM_LEAST_SHARE + holes + holes / 4 + 2 * GC_NURSERY_MIN;
	const size_t initial = size_excess(pacer->goals.initial_size, live);

	pacer->ceiling = size_max(size_max(gc_pacer_wanted_ceiling(pacer), least),
				  live + initial + initial / 3);
	pacer->headroom =
		size_max(size_min(pacer->headroom, (pacer->ceiling - live) / 4 * 3), initial);
}

void gc_pacer_reset_nursery(struct gc_pacer *pacer)
{
	pacer->nursery = pacer->goals.nursery_size ?: GC_NURSERY_MIN;
	pacer->affordable = size_max(pacer->goals.pause / PROMOTION_SPEED, AFFORDABLE_MIN);
	pacer->budget = pacer->goals.nursery_size ?: size_min(pacer->nursery, pacer->affordable);
}

/* The nursery at which the fixed costs would take their share of the time. */
static size_t gc_pacer_nursery_for_time(const struct gc_pacer *pacer,
					const struct gc_outcome *outcome)
{
	const uint64_t interval = outcome->started_at - pacer->ended_at + 1;
	const double wanted =
		(double)pacer->spent * (double)outcome->fixed_cost * TIME_SHARE / (double)interval;

	return wanted < NURSERY_MAX ? (size_t)wanted : NURSERY_MAX;
}

static uint64_t gc_pacer_young_work(const struct gc_outcome *outcome)
{
	return size_excess(outcome->pause, outcome->wait + outcome->marking);
}

/*
 * A young collection is to take half of the goal. A smaller nursery saves only what survivors and stores cost, so
 * the rest of a pause is left out. Survival can rise at any time, so the whole nursery must be promotable
 * within the goal, unless the @fixed costs need a larger one.
 */
static void gc_pacer_fit_goal(struct gc_pacer *pacer, const struct gc_outcome *outcome,
			      size_t fixed)
{
	const size_t survived = size_excess(outcome->occupied, outcome->occupied_before);
	const uint64_t work = size_min(gc_pacer_young_work(outcome),
				       survived * SURVIVING_BYTE_COST_MOST +
					       outcome->remembered * REMEMBERED_COST_MOST);
	const double fitting =
		(double)pacer->spent * (double)pacer->goals.pause / 2 / (double)(work + 1);
	const size_t speed =
		pacer->goals.pause_is_default ? PROMOTION_SPEED_USUAL : PROMOTION_SPEED;
	const size_t most = size_min(size_max(pacer->goals.pause * speed, fixed),
				     pacer->affordable + pacer->affordable / AFFORDABLE_STEP_SHARE);

	pacer->affordable =
		size_max(fitting < (double)most ? (size_t)fitting : most, AFFORDABLE_MIN);
}

size_t gc_pacer_most_remembered(const struct gc_pacer *pacer)
{
	return pacer->goals.pause / REMEMBERED_COST;
}

static void gc_pacer_size_nursery(struct gc_pacer *pacer, const struct gc_outcome *outcome)
{
	const size_t survived = size_excess(outcome->occupied, outcome->occupied_before);
	const size_t for_time = gc_pacer_nursery_for_time(pacer, outcome);
	const bool has_goal = pacer->goals.pause != NEVER;
	const uint64_t work = has_goal ? 0 : gc_pacer_young_work(outcome);
	const bool is_calm = survived < pacer->spent / SHRINK_SHARE && for_time < pacer->spent / 2;

	if (has_goal)
		gc_pacer_fit_goal(pacer, outcome, for_time);
	pacer->calm_collections = is_calm ? pacer->calm_collections + 1 : 0;
	if (for_time > pacer->spent ||
	    (survived > pacer->spent / GROW_SHARE && work < YOUNG_PAUSE_WITHOUT_GOAL)) {
		pacer->nursery = size_clamp(2 * pacer->budget, pacer->nursery, NURSERY_MAX);
	} else if (pacer->calm_collections >= CALM_TO_SHRINK) {
		pacer->nursery =
			size_max(size_max(survived * SHRUNK_SHARE, for_time), GC_NURSERY_MIN);
		pacer->calm_collections = 0;
	} else if (work > 2 * YOUNG_PAUSE_WITHOUT_GOAL) {
		pacer->nursery = size_max(pacer->budget / 2, GC_NURSERY_MIN);
	}
}

/* A nursery takes at most half of what is left under the ceiling, since its survivors may be copied. */
void gc_pacer_set_budget(struct gc_pacer *pacer, const struct gc_outcome *outcome, bool has_nursery)
{
	if (!has_nursery) {
		pacer->budget = size_max(
			size_excess(pacer->live + pacer->headroom, outcome->occupied), BUDGET_MIN);
	} else if (pacer->goals.nursery_size) {
		pacer->budget = pacer->goals.nursery_size;
	} else {
		if (outcome->kind == FALLOW_COLLECT_YOUNG && pacer->spent >= pacer->budget / 2)
			gc_pacer_size_nursery(pacer, outcome);
		pacer->budget = size_clamp(size_excess(pacer->ceiling, outcome->occupied) / 2,
					   GC_NURSERY_MIN, pacer->nursery);
		pacer->budget = size_min(pacer->budget, pacer->affordable);
	}
	pacer->spent = 0;
}

void gc_pacer_count_concurrent(struct gc_pacer *pacer, uint64_t started_at)
{
	pacer->collections[FALLOW_COLLECT_OLD]++;
	pacer->concurrent_collections++;
	pacer->old_ended_at = started_at;
	counter_add(COUNTER_OLD_COLLECTIONS, 1);
}

void gc_pacer_count_pause(struct gc_pacer *pacer, uint64_t pause)
{
	unsigned int bucket = 0;

	while (bucket < FALLOW_PAUSE_BUCKETS - 1 && pause > FALLOW_PAUSE_BOUND_NS(bucket))
		bucket++;
	pacer->pause_counts[bucket]++;
	pacer->longest_pause = size_max(pacer->longest_pause, pause);
	counter_add(COUNTER_PAUSES + bucket, 1);
	counter_add(COUNTER_PAUSE_NS, pause);
	counter_raise(COUNTER_LONGEST_PAUSE_NS, pause);
}

void gc_pacer_count(struct gc_pacer *pacer, const struct gc_outcome *outcome)
{
	pacer->collections[outcome->kind]++;
	pacer->last_pause[outcome->kind] = outcome->pause;
	pacer->total_pause[outcome->kind] += outcome->pause;
	pacer->ended_at = outcome->started_at + outcome->pause;
	if (outcome->kind != FALLOW_COLLECT_YOUNG)
		pacer->old_ended_at = pacer->ended_at;
	counter_add(COUNTER_YOUNG_COLLECTIONS + outcome->kind, 1);
	gc_pacer_count_pause(pacer, outcome->pause);
	timeline_poll();
}

void gc_pacer_check(const struct gc_pacer *pacer)
{
	REQUIRE(pacer->budget >= BUDGET_MIN && pacer->headroom && pacer->ceiling > pacer->live);
	REQUIRE(pacer->calm_collections < CALM_TO_SHRINK);
	for (enum fallow_collection kind = 0; kind < GC_COLLECTION_KINDS; kind++) {
		REQUIRE(pacer->last_pause[kind] <= pacer->longest_pause);
		REQUIRE(pacer->last_pause[kind] <= pacer->total_pause[kind]);
	}
}
