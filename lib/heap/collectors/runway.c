/* SPDX-License-Identifier: MIT */
/* Marking is to be done at three quarters of the runway. The rest is there in case more is alive than expected. */
#include "heap/collectors/runway.h"

#include "base/settings.h"
#include "heap/spaces/limits.h"

#define FIRST_COST 0.5
#define PLANNED_SHARE 0.75

/* The background is given this many times the time that it should need, and a start of this share of the runway. */
#define MARGIN 1.25
#define HEAD_START (1.0 / 32)

/* The runway's share of the room. */
#define LEAST_SHARE 8
#define MOST_SHARE 2
#define UNHELPED_SHARE 4

/* With less room than this share of the live data, marking could not keep up. */
#define CRAMPED_SHARE 12

/* No cycle is worth running for less than this share of the room. */
#define FILLED_SHARE 16

/* A collection that finds next to nothing alive says little about the cost of a live byte. */
#define LIVE_LEAST_SHARE 8

/* Nanoseconds for a live byte. A stop may compact once there is half as much in holes as is alive. */
#define COMPACTION_COST 1.0

#define THREADS_PER_MARKER 4

void runway_init(struct runway *runway)
{
	*runway = (struct runway){ .cost = FIRST_COST, .growth = 1, .threads = 1 };
}

bool runway_is_stressed(const struct fallow_heap *heap)
{
	return settings.stress && !heap->pacer.goals.pause_is_default &&
	       heap->pacer.goals.pause != NEVER && heap_has_young_collections(heap);
}

size_t runway_room(const struct fallow_heap *heap)
{
	const struct gc_pacer *pacer = &heap->pacer;

	return size_min(size_excess(limits_soft(heap) + heap->spaces.native_bytes, pacer->live),
			pacer->headroom + pacer->headroom / 3);
}

/* A goal that has been asked for must hold even if half of the room fills with live objects. */
bool runway_is_needed(const struct fallow_heap *heap)
{
	const struct gc_pacer *pacer = &heap->pacer;
	const size_t room = runway_room(heap);
	const double growth = pacer->goals.pause_is_default ? heap->collectors.runway.growth : 1;
	const size_t live = size_excess(pacer->live, heap->spaces.native_bytes) +
			    (size_t)(growth * (double)room / 2);
	const bool may_compact = heap->spaces.of[FALLOW_SPACE_OLD].queued > pacer->live / 2;
	const double cost = heap->collectors.runway.cost + (may_compact ? COMPACTION_COST : 0);

	if (runway_is_stressed(heap))
		return true;
	return heap_has_young_collections(heap) &&
	       room > pacer->live / CRAMPED_SHARE + GC_NURSERY_MIN &&
	       cost * (double)live > (double)pacer->goals.pause;
}

static size_t runway_free(const struct fallow_heap *heap)
{
	return size_excess(limits_soft(heap), heap->blocks.committed) +
	       heap->spaces.of[FALLOW_SPACE_OLD].queued +
	       heap->spaces.of[FALLOW_SPACE_NON_MOVABLE].queued;
}

static size_t runway_filled(const struct fallow_heap *heap)
{
	return size_excess(spaces_occupied(&heap->spaces), heap->pacer.live);
}

static size_t runway_expected(const struct fallow_heap *heap)
{
	return size_excess(heap->pacer.live + (size_t)((double)runway_filled(heap) *
						       heap->collectors.runway.growth),
			   heap->spaces.native_bytes);
}

/* It takes the old spaces to go on filling at the rate at which they have been. */
static size_t runway_wanted(const struct fallow_heap *heap)
{
	const struct runway *runway = &heap->collectors.runway;
	const size_t room = runway_room(heap);
	const double rate =
		(double)runway_filled(heap) / (double)(clock_now() - heap->pacer.old_ended_at + 1);
	const double wanted =
		rate * runway->cost * (double)runway_expected(heap) * MARGIN / PLANNED_SHARE;

	if (!runway->threads)
		return room / UNHELPED_SHARE;
	return wanted < (double)room / MOST_SHARE ? size_max((size_t)wanted, room / LEAST_SHARE) :
						    room / MOST_SHARE;
}

/* For the nursery, and for its survivors. */
static size_t runway_reserve(const struct fallow_heap *heap)
{
	return size_min(2 * heap->pacer.budget, runway_room(heap) / 4);
}

bool runway_is_due(const struct fallow_heap *heap)
{
	const size_t filled = runway_filled(heap);

	return runway_is_stressed(heap) || filled > heap->pacer.headroom ||
	       (filled > runway_room(heap) / FILLED_SHARE &&
		spaces_occupied(&heap->spaces) >= heap->options.initial_size &&
		runway_free(heap) < runway_wanted(heap) + runway_reserve(heap));
}

/* A barrier-free heap's slots may be written in parts, as by memcpy(). So only its own thread can read them. */
static size_t runway_count_threads(const struct fallow_heap *heap)
{
	if (heap->kind.tracks_writes)
		return 0;
	return gc_markers_available(heap->options.mark_threads,
				    2 + heap->mutators.thread_count / THREADS_PER_MARKER) -
	       1;
}

void runway_begin(struct fallow_heap *heap)
{
	struct runway *runway = &heap->collectors.runway;

	runway->began_at = clock_now();
	runway->threads = runway_count_threads(heap);
	runway->occupied = spaces_occupied(&heap->spaces);
	runway->expected = size_min(runway_expected(heap), runway->occupied);
	runway->free = runway_free(heap);
	runway->length = size_clamp(size_excess(runway->free, runway_reserve(heap)), GC_BLOCK_SIZE,
				    2 * runway_wanted(heap) + GC_BLOCK_SIZE);
	runway->used = 0;
	runway->survival = 0;
}

void runway_update(struct fallow_heap *heap)
{
	struct runway *runway = &heap->collectors.runway;
	const size_t used =
		size_max(size_excess(spaces_occupied(&heap->spaces), runway->occupied),
			 size_excess(runway->free, runway_free(heap) + heap->pacer.budget));
	const size_t more = size_min(size_excess(used, runway->used), heap->pacer.spent);

	if (heap->pacer.spent >= heap->pacer.budget / 2)
		runway->survival = (double)more / (double)heap->pacer.spent;
	runway->used = used;
}

bool runway_is_behind(const struct fallow_heap *heap, size_t spent)
{
	const struct runway *runway = &heap->collectors.runway;
	const double share =
		((double)runway->used + (double)spent * runway->survival) / (double)runway->length -
		HEAD_START;
	const double marked = (double)relaxed_load(&heap->collectors.marking.marked);
	const double expected = (double)runway->expected;

	if (share < PLANNED_SHARE)
		return marked < expected * share / PLANNED_SHARE;
	return marked < expected + ((double)runway->occupied - expected) * (share - PLANNED_SHARE) /
					   (1 - PLANNED_SHARE - HEAD_START) ||
	       share >= 1 - HEAD_START;
}

void runway_learn(struct fallow_heap *heap, const struct gc_outcome *outcome)
{
	struct runway *runway = &heap->collectors.runway;
	const size_t filled = size_excess(outcome->occupied_before, heap->pacer.live);
	const size_t grown = size_excess(outcome->occupied, heap->pacer.live);
	const size_t live =
		size_max(size_excess(outcome->occupied, heap->spaces.native_bytes),
			 size_max(outcome->occupied_before / LIVE_LEAST_SHARE, GC_NURSERY_MIN));

	runway->growth = grown < filled ? (double)grown / (double)filled : 1;
	if (outcome->kind == FALLOW_COLLECT_OLD)
		runway->cost = (double)(outcome->pause - outcome->wait) / (double)live;
}
