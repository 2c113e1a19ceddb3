/* SPDX-License-Identifier: MIT */
/* Shares work among the tracers of a team, and recovers what their stacks had no room for. */
#include "gc/tracer.h"

#include <string.h>

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"

#define SPINS 2000
#define NAP (50 * MICROSECOND)

void gc_tracer_init(struct gc_tracer *tracer, const struct gc_scanner *scanner,
		    struct gc_blocks *blocks)
{
	tracer->scanner = scanner;
	tracer->blocks = blocks;
	tracer->volunteers = NULL;
	tracer->team = NULL;
	tracer->budget = GC_UNBOUNDED;
	tracer->top = tracer->stack;
}

uintptr_t *gc_tracer_give(struct gc_tracer *tracer, uintptr_t *top)
{
	struct gc_team *team = tracer->team;
	const size_t count = size_min((size_t)(top - tracer->stack) / 2, GC_SHARED_ENTRIES);

	if (!count || !lock_try(&team->lock))
		return top;
	if (!relaxed_load(&team->count)) {
		/* The oldest entries tend to lead to the most work. */
		memcpy(team->entries, tracer->stack, count * sizeof(*top));
		top -= count;
		memmove(tracer->stack, tracer->stack + count,
			(size_t)(top - tracer->stack) * sizeof(*top));
		relaxed_store(&team->count, count);
	}
	relaxed_store(&team->wants_work, false);
	lock_release(&team->lock);
	return top;
}

/* The first tracer waits for the others to run out of work, and they wait for it to close the team. */
static bool gc_tracer_must_wait(const struct gc_tracer *tracer, size_t busy)
{
	return tracer == tracer->team->tracers[0] ? busy : !relaxed_load(&tracer->team->is_over);
}

/* Waits for work. Returns false if none is to come. */
static bool gc_tracer_take(struct gc_tracer *tracer, bool was_busy)
{
	struct gc_team *team = tracer->team;

	ASSERT(!gc_tracer_depth(tracer));
	for (;; was_busy = false) {
		size_t count, busy;
		bool must_wait;

		lock_acquire(&team->lock);
		count = relaxed_load(&team->count);
		busy = relaxed_load(&team->busy) - was_busy;
		must_wait = !count && gc_tracer_must_wait(tracer, busy);
		memcpy(tracer->stack, team->entries, count * sizeof(uintptr_t));
		tracer->top = tracer->stack + count;
		relaxed_store(&team->count, 0);
		relaxed_store(&team->busy, busy + !must_wait);
		relaxed_store(&team->wants_work, !count);
		lock_release(&team->lock);
		if (!must_wait)
			return count;
		for (unsigned int spins = 0; relaxed_load(&team->wants_work) &&
					     gc_tracer_must_wait(tracer, relaxed_load(&team->busy));
		     spins++) {
			if (spins < SPINS)
				lock_pause();
			else
				sys_futex_wait(&team->is_over, false, clock_now() + NAP);
		}
	}
}

static void gc_tracer_help(struct gc_job *job, size_t index)
{
	struct gc_tracer *tracer = container_of(job, struct gc_team, job)->tracers[index];

	for (bool was_busy = false; gc_tracer_take(tracer, was_busy); was_busy = true)
		tracer->scanner->drain(tracer);
}

static void gc_tracer_drop_helpers(const struct gc_team *team)
{
	for (size_t i = 1; i < GC_MARKERS_MAX && team->tracers[i]; i++)
		team->tracers[0]->scanner->drop_helper(team->tracers[0], team->tracers[i]);
}

void gc_tracer_open(struct gc_tracer *tracer, struct gc_team *team, size_t threads)
{
	size_t count = 1;

	ASSERT(!tracer->team && threads <= GC_MARKERS_MAX);
	if (threads == 1)
		return;
	*team = (struct gc_team){ .lock = LOCK_INITIALIZER(RANK_WORK_LIST),
				  .busy = 1,
				  .job = { .run = gc_tracer_help,
					   .volunteers = tracer->volunteers },
				  .tracers[0] = tracer };
	while (count < threads && (team->tracers[count] = tracer->scanner->add_helper(tracer)))
		team->tracers[count++]->team = team;
	if (count > 1 && gc_markers_open(&team->job, count - 1))
		tracer->team = team;
	else
		gc_tracer_drop_helpers(team);
}

void gc_tracer_close(struct gc_tracer *tracer)
{
	struct gc_team *team = tracer->team;

	if (!team)
		return;
	ASSERT(tracer == team->tracers[0] && !relaxed_load(&team->count));
	relaxed_store(&team->is_over, true);
	sys_futex_wake_all(&team->is_over);
	gc_markers_close(&team->job);
	tracer->team = NULL;
	gc_tracer_drop_helpers(team);
}

void gc_tracer_drain(struct gc_tracer *tracer)
{
	do
		tracer->scanner->drain(tracer);
	while (tracer->team && gc_tracer_take(tracer, true));
}

void gc_tracer_overflow(const struct gc_tracer *tracer, const void *start)
{
	ASSERT(gc_block_of(start)->owner == tracer->blocks);
	/* Pairs with the exchange in gc_tracer_recover(), which must then see the object as marked. */
	gc_block_of(start)->overflow |= UINT64_C(1)
					<< (uintptr_t)start % GC_BLOCK_SIZE / GC_PAGE_SIZE;
	tracer->blocks->has_overflowed = true;
}

static void gc_tracer_recover(struct gc_tracer *tracer, bool rescans)
{
	tracer->blocks->has_overflowed = false;
	gc_for_each_block(block, tracer->blocks) {
		const uint64_t pages = block->overflow ? atomic_exchange(&block->overflow, 0) : 0;

		if (pages && rescans)
			tracer->scanner->rescan(tracer, block, pages);
	}
}

bool gc_tracer_advance(struct gc_tracer *tracer, size_t budget)
{
	ASSERT(budget && (budget == GC_UNBOUNDED || !tracer->team));
	for (;;) {
		tracer->budget = budget;
		gc_tracer_drain(tracer);
		tracer->budget = GC_UNBOUNDED;
		if (gc_tracer_depth(tracer) || !tracer->blocks->has_overflowed)
			return !gc_tracer_depth(tracer);
		gc_tracer_recover(tracer, true);
		if (budget != GC_UNBOUNDED)
			return false;
	}
}

void gc_tracer_abandon(struct gc_tracer *tracer)
{
	ASSERT(!tracer->team);
	tracer->top = tracer->stack;
	gc_tracer_recover(tracer, false);
}
