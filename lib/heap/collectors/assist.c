/* SPDX-License-Identifier: MIT */
/* An assist is short, since the thread's work waits for it. What it leaves undone, the next one makes up. */
#include "heap/collectors/assist.h"

#include "base/settings.h"
#include "base/threads/fork.h"
#include "heap/collectors/lazy.h"
#include "heap/collectors/marking.h"
#include "heap/collectors/runway.h"
#include "heap/spaces/limits.h"

/* A thread helps each time that it has allocated this much. It sweeps a block for as much promoted, */
#define ASSIST_BYTES (16 * KIB)
#define SWEEP_EVERY_MOST GC_BLOCK_SIZE /* or for this much allocated */
#define SWEPT_MAX 64

/* It marks for at most this share of the pause goal, and as long again for each block that it has allocated. */
#define GOAL_SHARE 4

/* Unless it is behind, a cycle lets the program run for this many times as long as it pauses it. */
#define RESTS 2

static bool assist_sweep(struct fallow_heap *heap, size_t blocks)
{
	bool has_more;

	fork_notice();
	heap_lock(heap);
	has_more = lazy_sweep(heap, blocks);
	heap_unlock(heap);
	return has_more;
}

/* Whether the program has run for so many @times the length of the last pause. */
static bool assist_has_rested(const struct gc_pacer *pacer, unsigned int times)
{
	return clock_now() - pacer->ended_at > times * pacer->last_pause[FALLOW_COLLECT_YOUNG];
}

static bool assist_wants_pause(const struct fallow_heap *heap, bool is_behind)
{
	return relaxed_load(&heap->collectors.marking.needs_pause) &&
	       (is_behind || assist_has_rested(&heap->pacer, RESTS));
}

static bool assist_mark(struct fallow_heap *heap, size_t allocated)
{
	uint64_t began_at, deadline;
	size_t spent;

	heap_lock(heap);
	spent = heap->pacer.spent;
	heap_unlock(heap);
	if (!settings.stress && !runway_is_behind(heap, spent))
		return assist_wants_pause(heap, false);
	began_at = clock_now();
	deadline = began_at + heap->pacer.goals.pause / GOAL_SHARE *
				      (1 + size_min(allocated / GC_BLOCK_SIZE, SWEPT_MAX));
	while (marking_slice(heap) && runway_is_behind(heap, spent) && clock_now() < deadline)
		continue;
	relaxed_add(&heap->collectors.marking.assist_time, clock_now() - began_at);
	return assist_wants_pause(heap, runway_is_behind(heap, spent));
}

static size_t assist_bytes_per_block(const struct runway *runway)
{
	return runway->survival * SWEEP_EVERY_MOST > ASSIST_BYTES ?
		       (size_t)(ASSIST_BYTES / runway->survival) :
		       SWEEP_EVERY_MOST;
}

bool assist_cycle(struct thread *thread)
{
	struct fallow_heap *heap = thread->heap;
	const enum fallow_phase phase = heap->collectors.phase;
	const size_t allocated = thread->unassisted;
	const size_t step = phase == FALLOW_PHASE_SWEEPING ?
				    assist_bytes_per_block(&heap->collectors.runway) :
				    ASSIST_BYTES;

	if (allocated < step && !settings.stress && phase != FALLOW_PHASE_IDLE)
		return false;
	thread->unassisted = 0;
	if (phase == FALLOW_PHASE_MARKING)
		return assist_mark(heap, allocated);
	if (phase == FALLOW_PHASE_SWEEPING)
		assist_sweep(heap, size_clamp(allocated / step, 1, SWEPT_MAX));
	return phase == FALLOW_PHASE_EVACUATING &&
	       (heap->collectors.evacuation.is_behind || assist_has_rested(&heap->pacer, RESTS));
}

bool assist_until(struct fallow_heap *heap, uint64_t deadline)
{
	const enum fallow_phase phase = heap->collectors.phase;

	/* Another thread may want to stop this one. */
	while (clock_now() < deadline && !relaxed_load(&heap->mutators.requests)) {
		if (phase == FALLOW_PHASE_MARKING && !marking_slice(heap))
			return relaxed_load(&heap->collectors.marking.needs_pause);
		if (phase == FALLOW_PHASE_EVACUATING ||
		    (phase == FALLOW_PHASE_SWEEPING && !assist_sweep(heap, SWEPT_MAX)))
			return true;
	}
	return false;
}

bool assist_sweep_for_room(struct fallow_heap *heap, size_t size, enum urgency urgency)
{
	bool sweeps;

	if (heap->collectors.phase != FALLOW_PHASE_SWEEPING)
		return false;
	fork_notice();
	heap_lock(heap);
	sweeps = heap->collectors.lazy.next &&
		 limits_allow_allocation(heap, FALLOW_SPACE_OLD, size, urgency);
	if (sweeps)
		lazy_sweep(heap, SWEPT_MAX);
	heap_unlock(heap);
	return sweeps;
}
