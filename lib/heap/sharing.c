/* SPDX-License-Identifier: MIT */
/* Parallel marking. An idle marker raises a flag, and the first busy one to see it gives work away. */
#include "heap/sharing.h"

#include <string.h>

#include "base/kernel/clock.h"
#include "base/kernel/sys.h"
#include "heap/weak.h"

#define SPINS 2000
#define NAP (50 * MICROSECOND)

uintptr_t *sharing_give(struct tracer *tracer, uintptr_t *top)
{
	struct sharing *sharing = tracer->sharing;
	const size_t count = size_min((size_t)(top - tracer->stack) / 2, SHARING_ENTRIES);

	if (!count || !lock_try(&sharing->lock))
		return top;
	if (!relaxed_load(&sharing->count)) {
		/* The oldest entries tend to lead to the most work. */
		memcpy(sharing->entries, tracer->stack, count * sizeof(*top));
		top -= count;
		memmove(tracer->stack, tracer->stack + count,
			(size_t)(top - tracer->stack) * sizeof(*top));
		relaxed_store(&sharing->count, count);
	}
	relaxed_store(&sharing->is_wanted, false);
	lock_release(&sharing->lock);
	return top;
}

/* The first marker waits for the others to run out of work, and they for it to close. */
static bool sharing_must_wait(const struct sharing *sharing, const struct tracer *tracer,
			      size_t busy)
{
	return tracer == sharing->tracers[0] ? busy : !relaxed_load(&sharing->is_over);
}

/* Waits for work. Returns false if none is to come. */
static bool sharing_take(struct tracer *tracer, bool was_busy)
{
	struct sharing *sharing = tracer->sharing;

	for (;; was_busy = false) {
		size_t count, busy;
		bool must_wait;

		lock_acquire(&sharing->lock);
		count = relaxed_load(&sharing->count);
		busy = relaxed_load(&sharing->busy) - was_busy;
		must_wait = !count && sharing_must_wait(sharing, tracer, busy);
		memcpy(tracer->stack, sharing->entries, count * sizeof(uintptr_t));
		tracer->top = tracer->stack + count;
		relaxed_store(&sharing->count, 0);
		relaxed_store(&sharing->busy, busy + !must_wait);
		relaxed_store(&sharing->is_wanted, !count);
		lock_release(&sharing->lock);
		if (!must_wait)
			return count;

		for (unsigned int spins = 0;
		     sharing_is_wanted(sharing) &&
		     sharing_must_wait(sharing, tracer, relaxed_load(&sharing->busy));
		     spins++) {
			if (spins < SPINS)
				lock_pause();
			else
				sys_futex_wait(&sharing->is_over, false, clock_now() + NAP);
		}
	}
}

static void sharing_help(struct workers_job *job, size_t index)
{
	struct sharing *sharing = container_of(job, struct sharing, job);
	struct tracer *tracer = sharing->tracers[index];

	for (bool was_busy = false; sharing_take(tracer, was_busy); was_busy = true)
		sharing->drain(tracer);
}

static void sharing_drop_tracers(struct sharing *sharing)
{
	struct tracer *first = sharing->tracers[0];

	for (size_t i = 1; i < WORKERS_MAX && sharing->tracers[i]; i++) {
		first->has_overflowed |= sharing->tracers[i]->has_overflowed;
		weak_merge(first, sharing->tracers[i]);
		tracer_destroy(sharing->tracers[i]);
	}
}

void sharing_open(struct sharing *sharing, struct tracer *tracer,
		  void (*drain)(struct tracer *tracer))
{
	size_t count = 1;

	*sharing = (struct sharing){
		.busy = 1, .drain = drain, .job.run = sharing_help, .tracers[0] = tracer
	};
	for (; count < tracer->threads && (sharing->tracers[count] = tracer_create()); count++) {
		trace_begin(sharing->tracers[count], tracer->heap, TRACE_PARALLEL);
		sharing->tracers[count]->sharing = sharing;
	}
	if (count == 1 || !workers_open(&sharing->job, count - 1)) {
		sharing_drop_tracers(sharing);
		return;
	}
	tracer->sharing = sharing;
	tracer->mode |= TRACE_PARALLEL;
}

void sharing_finish(struct sharing *sharing)
{
	struct tracer *tracer = sharing->tracers[0];

	do
		sharing->drain(tracer);
	while (tracer->sharing && sharing_take(tracer, true));
}

void sharing_close(struct sharing *sharing)
{
	struct tracer *tracer = sharing->tracers[0];

	if (!tracer->sharing)
		return;
	relaxed_store(&sharing->is_over, true);
	sys_futex_wake_all(&sharing->is_over);
	workers_close();
	tracer->mode &= ~(unsigned int)TRACE_PARALLEL;
	tracer->sharing = NULL;
	sharing_drop_tracers(sharing);
}

void sharing_drain(struct tracer *tracer)
{
	struct sharing sharing;

	sharing_open(&sharing, tracer, trace_drain);
	sharing_finish(&sharing);
	sharing_close(&sharing);
}
