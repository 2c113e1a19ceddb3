/* SPDX-License-Identifier: MIT */
/* A nursery is small while little survives, so that it stays in the processor's caches, and grows as more does. */
#include "gc/pacer.h"

#include "base/counters.h"
#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/message.h"
#include "profile/timeline.h"

#define NURSERY_MAX (256 * MIB)
#define GROW_SHARE 32	 /* it doubles if more than this share survives, */
#define SHRINK_SHARE 256 /* and halves if less than this does, */
#define CALM_TO_SHRINK 4 /* this many times running */
#define YOUNG_PAUSE_GOAL (10 * MILLISECOND)

#define BUDGET_MIN (4 * KIB)

#define HEADROOM_LEAST_SHARE 4
#define HEADROOM_MOST_TIMES 3
#define HEADROOM_WITHOUT_NURSERY (32 * MIB) /* it may be this much, however little is alive */
#define TIME_SHARE 16

/* libgc grows in steps of a third, and so by about this share more than it needs. */
#define STEP_SHARE 6

#define CGROUP_STEP (4 * MIB)

void gc_pacer_init(struct gc_pacer *pacer, size_t limit, size_t headroom, size_t budget)
{
	pacer->limit = limit;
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
	if (!pacer->cgroup.directory[0] && pacer->cgroup_checked_to == CGROUP_STEP)
		cgroup_find(&pacer->cgroup);
	/* Each margin leaves room to collect, and the wider one also to report the error. */
	if (!cgroup_has_room(&pacer->cgroup, size + (urgent ? step : 2 * step + GC_OVERSHOOT)))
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
	pacer->cgroup_checked_to =
		size_clamp(live + headroom + committed, 2 * CGROUP_STEP, pacer->cgroup_checked_to);
}

static void gc_pacer_size_nursery(struct gc_pacer *pacer, const struct gc_outcome *outcome)
{
	const size_t survived = size_excess(outcome->occupied, outcome->occupied_before);

	/* Tracking costs about as much for each collection, however little has survived. */
	if (outcome->tracking_cost * TIME_SHARE > outcome->started_at - pacer->ended_at) {
		pacer->budget = size_min(2 * pacer->budget, NURSERY_MAX);
		pacer->calm_collections = 0;
		return;
	}
	pacer->calm_collections =
		survived < pacer->spent / SHRINK_SHARE ? pacer->calm_collections + 1 : 0;
	if (outcome->pause > 2 * YOUNG_PAUSE_GOAL || pacer->calm_collections >= CALM_TO_SHRINK) {
		pacer->budget = size_max(pacer->budget / 2, GC_NURSERY_MIN);
		pacer->calm_collections = 0;
	} else if (survived > pacer->spent / GROW_SHARE && outcome->pause < YOUNG_PAUSE_GOAL) {
		pacer->budget = size_min(2 * pacer->budget, NURSERY_MAX);
	}
}

void gc_pacer_set_budget(struct gc_pacer *pacer, const struct gc_outcome *outcome, bool has_nursery)
{
	if (!has_nursery)
		pacer->budget = size_max(
			size_excess(pacer->live + pacer->headroom, outcome->occupied), BUDGET_MIN);
	else if (outcome->kind == FALLOW_COLLECT_YOUNG && pacer->spent >= pacer->budget / 2)
		gc_pacer_size_nursery(pacer, outcome);
	pacer->spent = 0;
}

void gc_pacer_count(struct gc_pacer *pacer, const struct gc_outcome *outcome)
{
	pacer->collections[outcome->kind]++;
	pacer->last_pause[outcome->kind] = outcome->pause;
	pacer->total_pause[outcome->kind] += outcome->pause;
	pacer->longest_pause = size_max(pacer->longest_pause, outcome->pause);
	pacer->ended_at = outcome->started_at + outcome->pause;
	if (outcome->kind != FALLOW_COLLECT_YOUNG)
		pacer->old_ended_at = pacer->ended_at;
	counter_add(COUNTER_YOUNG_COLLECTIONS + outcome->kind, 1);
	counter_add(COUNTER_PAUSE_NS, outcome->pause);
	counter_raise(COUNTER_LONGEST_PAUSE_NS, outcome->pause);
	timeline_poll();
}

void gc_pacer_check(const struct gc_pacer *pacer)
{
	REQUIRE(pacer->budget >= BUDGET_MIN && pacer->headroom);
	REQUIRE(pacer->calm_collections < CALM_TO_SHRINK);
	for (enum fallow_collection kind = 0; kind < GC_COLLECTION_KINDS; kind++) {
		REQUIRE(pacer->last_pause[kind] <= pacer->longest_pause);
		REQUIRE(pacer->last_pause[kind] <= pacer->total_pause[kind]);
	}
}
