/* SPDX-License-Identifier: MIT */
/*
 * A heap sizes two things. The nursery is how much is allocated between collections: small while
 * little survives, so that it stays in the processor's caches, and larger as more does. The old
 * threshold leaves as much headroom as keeps old collections to a small share of the time, at the
 * rate at which the old spaces have been filling.
 */
#include "heap/sizing.h"

#include "base/kernel/clock.h"
#include "base/kernel/seccomp.h"
#include "base/settings.h"
#include "region/reclaim.h"

#define OVERSHOOT (2 * MIB)

#define NURSERY_MIN (2 * MIB)
#define NURSERY_MAX (256 * MIB)
#define GROW_SHARE 32	 /* it doubles if more than this share survives, */
#define SHRINK_SHARE 256 /* and halves if less than this does, */
#define CALM_TO_SHRINK 4 /* this many times running */
#define YOUNG_PAUSE_GOAL (10 * MILLISECOND)

#define CRAMPED_SHARE 8

#define HEADROOM_MIN (8 * MIB)
#define HEADROOM_LEAST_SHARE 4
#define HEADROOM_MOST_TIMES 3
#define TIME_SHARE 16

/* Side tables, pages populated ahead and the like, which a heap leaves room for if it can. */
#define OVERHEAD_SHARE 24
#define OVERHEAD_FIXED (4 * MIB)

#define RESERVE_SHARE 64
#define CGROUP_STEP (4 * MIB)

static size_t sizing_raised(const struct sizing *sizing, size_t limit)
{
	return limit > SIZE_MAX - sizing->overshoot ? SIZE_MAX : limit + sizing->overshoot;
}

size_t sizing_occupied(const struct fallow_heap *heap)
{
	size_t occupied = heap->native_bytes;

	for (enum fallow_space space = FALLOW_SPACE_OLD; space < HEAP_SPACE_COUNT; space++)
		occupied += heap->spaces[space].used;
	return occupied;
}

size_t sizing_comfort(const struct fallow_heap *heap)
{
	const size_t limit = heap->sizing.limit;
	const size_t comfort = limit - limit / OVERHEAD_SHARE - size_min(OVERHEAD_FIXED, limit / 8);

	/* With this much alive, the room is needed more than the margin. */
	if (heap->sizing.old_after_last > comfort - comfort / 8 || heap->sizing.overshoot)
		return sizing_raised(&heap->sizing, limit);
	return comfort;
}

/* A limit on the whole process cannot be raised, so the overshoot is then set aside in advance. */
static void sizing_hold_reserve(struct sizing *sizing)
{
	const struct region_request request = { .size = OVERSHOOT + TRACT_SIZE,
						.space = REGION_SPACE_METADATA,
						.use = REGION_USE_SPARSE };

	if (!sizing->reserve && (settings.limit != SIZE_MAX || reclaim_address_space_is_limited()))
		sizing->reserve = region_allocate(&request);
}

void sizing_init(struct fallow_heap *heap)
{
	heap->sizing.limit = heap->options.limit ? heap->options.limit : SIZE_MAX;
	heap->sizing.nursery = heap_has_young_collections(heap) ? NURSERY_MIN : HEADROOM_MIN;
	heap->sizing.old_threshold = HEADROOM_MIN;
	heap->sizing.old_ended_at = clock_now();
	heap->sizing.cgroup_checked_to = CGROUP_STEP;
	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++)
		heap->spaces[space].limit = SIZE_MAX;
	sizing_hold_reserve(&heap->sizing);
}

static bool sizing_old_is_over_limit(const struct fallow_heap *heap)
{
	const struct heap_space *old = &heap->spaces[FALLOW_SPACE_OLD];

	return old->committed > sizing_raised(&heap->sizing, old->limit);
}

/* All of the nursery may be promoted, which must take the old space little past its limit. */
bool sizing_old_is_full(const struct fallow_heap *heap)
{
	const struct heap_space *old = &heap->spaces[FALLOW_SPACE_OLD];

	return old->committed + size_excess(heap->spaces[FALLOW_SPACE_YOUNG].used, TRACT_SIZE / 2) >
	       sizing_raised(&heap->sizing, old->limit);
}

bool sizing_allows_allocation(const struct fallow_heap *heap, enum fallow_space space, size_t size,
			      enum reach reach)
{
	const struct sizing *sizing = &heap->sizing;

	if (space == FALLOW_SPACE_YOUNG && sizing_old_is_full(heap))
		return false;
	return reach != REACH_COMFORT ||
	       sizing->spent + size_min(size, sizing->nursery / 2) <= sizing->nursery;
}

/* Looks only as the heap reaches new heights: below them, its freed pages are still charged. */
static bool sizing_cgroup_allows(struct sizing *sizing, size_t committed, size_t size, bool urgent)
{
	const size_t step = CGROUP_STEP + committed / 64;

	if (committed + size <= sizing->cgroup_checked_to || seccomp_is_expected())
		return true;
	if (!sizing->cgroup.directory[0] && sizing->cgroup_checked_to == CGROUP_STEP)
		cgroup_find(&sizing->cgroup);
	/* Each margin leaves room to collect, and the wider one also to report the error. */
	if (!cgroup_has_room(&sizing->cgroup, size + (urgent ? step : 2 * step + OVERSHOOT)))
		return false;
	if (!urgent)
		sizing->cgroup_checked_to = committed + size + step;
	return true;
}

static bool sizing_space_allows(const struct fallow_heap *heap, enum fallow_space space,
				size_t size)
{
	const struct heap_space *account = &heap->spaces[space];

	return size <= size_excess(sizing_raised(&heap->sizing, account->limit),
				   account->committed + account->huge_committed);
}

bool sizing_allows(struct fallow_heap *heap, enum fallow_space space, enum fallow_space rules,
		   size_t size, enum reach reach)
{
	struct sizing *sizing = &heap->sizing;
	size_t committed = heap->committed;
	const bool compacting = reach == REACH_PAST_COMFORT || reach == REACH_PAST_LIMIT;
	const size_t ceiling = reach == REACH_COMFORT || reach == REACH_PAST_COMFORT ?
				       sizing_comfort(heap) :
				       sizing_raised(sizing, sizing->limit);

	if (compacting)
		committed = size_excess(committed, TRACT_SIZE + ceiling / RESERVE_SHARE);
	else if (!sizing_space_allows(heap, space, size) ||
		 (rules != FALLOW_SPACE_YOUNG && !sizing_space_allows(heap, rules, size)))
		return false;
	return size <= size_excess(ceiling, committed) &&
	       sizing_cgroup_allows(sizing, heap->committed, size, sizing->overshoot || compacting);
}

void sizing_drop_reserve(struct fallow_heap *heap)
{
	if (heap->sizing.reserve)
		region_free(heap->sizing.reserve);
	heap->sizing.reserve = NULL;
}

bool sizing_begin_overshoot(struct fallow_heap *heap, size_t size)
{
	if (heap->sizing.overshoot)
		return false;
	heap->sizing.overshoot = OVERSHOOT;
	heap->sizing.committed_at_overshoot = size > OVERSHOOT ? SIZE_MAX : heap->committed;
	/* The margin that the cgroup was left has room for this. */
	heap->sizing.cgroup_checked_to =
		size_max(heap->sizing.cgroup_checked_to, heap->committed + OVERSHOOT);
	sizing_drop_reserve(heap);
	return true;
}

enum fallow_collection sizing_next_collection(struct fallow_heap *heap, size_t size)
{
	struct sizing *sizing = &heap->sizing;
	const size_t used =
		sizing_occupied(heap) - heap->native_bytes + heap->spaces[FALLOW_SPACE_YOUNG].used;
	const bool out_of_room =
		sizing_allows_allocation(heap, FALLOW_SPACE_OLD, size, REACH_COMFORT);

	sizing->stranded = out_of_room ? size_excess(heap->committed, used) : 0;
	if (sizing->old_is_due)
		return FALLOW_COLLECT_OLD;
	/* The nursery has shrunk to a small part of the room that an old collection would leave. */
	if (out_of_room &&
	    sizing->spent <
		    size_excess(sizing_comfort(heap), sizing->old_after_last) / CRAMPED_SHARE)
		return FALLOW_COLLECT_OLD;
	return FALLOW_COLLECT_YOUNG;
}

static void sizing_learn_young(struct fallow_heap *heap, const struct collection_outcome *outcome)
{
	struct sizing *sizing = &heap->sizing;
	const size_t survived = size_excess(sizing_occupied(heap), outcome->occupied_before);

	if (sizing->spent < sizing->nursery / 2)
		return;
	/* Tracking costs about as much for each collection, however little has survived. */
	if (sizing->tracking_cost * TIME_SHARE > outcome->started_at - sizing->ended_at) {
		sizing->nursery = size_min(2 * sizing->nursery, NURSERY_MAX);
		sizing->calm_collections = 0;
		return;
	}
	sizing->calm_collections =
		survived < sizing->spent / SHRINK_SHARE ? sizing->calm_collections + 1 : 0;
	if (outcome->pause > 2 * YOUNG_PAUSE_GOAL || sizing->calm_collections >= CALM_TO_SHRINK) {
		sizing->nursery = size_max(sizing->nursery / 2, NURSERY_MIN);
		sizing->calm_collections = 0;
	} else if (survived > sizing->spent / GROW_SHARE && outcome->pause < YOUNG_PAUSE_GOAL) {
		sizing->nursery = size_min(2 * sizing->nursery, NURSERY_MAX);
	}
}

/*
 * The error is over once the heap is within its limits and has dropped memory; or has grown past
 * the overshoot, which shows that whatever refused it has relented.
 */
static void sizing_end_overshoot(struct fallow_heap *heap)
{
	struct sizing *sizing = &heap->sizing;
	const size_t overshoot = sizing->overshoot;
	bool over = heap->committed <= sizing->limit &&
		    (heap->committed < sizing->committed_at_overshoot ||
		     heap->committed - sizing->committed_at_overshoot > 2 * OVERSHOOT);

	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++)
		over &= heap->spaces[space].committed + heap->spaces[space].huge_committed <=
			heap->spaces[space].limit;
	if (overshoot && over) {
		sizing->overshoot = 0;
		sizing_hold_reserve(sizing);
	}
}

static void sizing_learn_old(struct fallow_heap *heap, const struct collection_outcome *outcome)
{
	struct sizing *sizing = &heap->sizing;
	const size_t live = sizing_occupied(heap);
	const size_t filled =
		heap_has_young_collections(heap) ?
			size_excess(outcome->occupied_before, sizing->old_after_last) :
			sizing->spent;
	const uint64_t interval = outcome->started_at - sizing->old_ended_at + 1;
	const double wanted =
		(double)filled * (double)outcome->pause * TIME_SHARE / (double)interval;
	size_t headroom = size_max(HEADROOM_MOST_TIMES * live,
				   heap_has_young_collections(heap) ? 0 : 4 * HEADROOM_MIN);

	if (wanted < (double)headroom)
		headroom = size_max((size_t)wanted, live / HEADROOM_LEAST_SHARE);
	sizing->old_threshold = live + size_max(headroom, HEADROOM_MIN);
	sizing->old_after_last = live;
	sizing->old_ended_at = outcome->started_at + outcome->pause;
	sizing->cgroup_checked_to =
		size_min(sizing->cgroup_checked_to, sizing->old_threshold + heap->committed);
}

void sizing_learn(struct fallow_heap *heap, const struct collection_outcome *outcome)
{
	struct sizing *sizing = &heap->sizing;

	if (outcome->kind == FALLOW_COLLECT_YOUNG)
		sizing_learn_young(heap, outcome);
	else
		sizing_learn_old(heap, outcome);
	sizing_end_overshoot(heap);
	if (!heap_has_young_collections(heap))
		sizing->nursery = sizing->old_threshold - sizing->old_after_last;
	sizing->ended_at = outcome->started_at + outcome->pause;
	sizing->last_pause[outcome->kind] = outcome->pause;
	sizing->old_is_due =
		sizing_occupied(heap) > sizing->old_threshold || sizing_old_is_over_limit(heap);
	sizing->spent = sizing->stranded = 0;
}

void sizing_rest(struct fallow_heap *heap)
{
	heap->sizing.nursery = NURSERY_MIN;
}
