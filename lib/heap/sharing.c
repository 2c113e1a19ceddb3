/* SPDX-License-Identifier: MIT */
/* Parallel marking. An idle marker raises a flag, and the first busy one to see it gives work away. */
#include "heap/sharing.h"

#include <string.h>

#include "base/clock.h"
#include "base/sys.h"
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

/* Waits for work. Returns false once no marker has any. */
static bool sharing_take(struct tracer *tracer, bool was_busy)
{
	struct sharing *sharing = tracer->sharing;
	_Atomic unsigned int never_woken = 0;

	for (;; was_busy = false) {
		size_t count, busy;

		lock_acquire(&sharing->lock);
		count = relaxed_load(&sharing->count);
		busy = relaxed_load(&sharing->busy) - was_busy + (count != 0);
		memcpy(tracer->stack, sharing->entries, count * sizeof(uintptr_t));
		tracer->top = tracer->stack + count;
		relaxed_store(&sharing->count, 0);
		relaxed_store(&sharing->busy, busy);
		relaxed_store(&sharing->is_wanted, !count);
		lock_release(&sharing->lock);
		if (count || !busy)
			return count;

		for (unsigned int spins = 0;
		     sharing_is_wanted(sharing) && relaxed_load(&sharing->busy); spins++) {
			if (spins < SPINS)
				lock_pause();
			else
				sys_futex_wait(&never_woken, 0, clock_now() + NAP);
		}
	}
}

static void sharing_mark(struct workers_job *job, size_t index)
{
	struct sharing *sharing = container_of(job, struct sharing, job);
	struct tracer *tracer = sharing->tracers[index];

	if (index && !sharing_take(tracer, false))
		return;
	do
		trace_drain(tracer);
	while (sharing_take(tracer, true));
}

void sharing_drain(struct tracer *tracer)
{
	struct sharing sharing = { .busy = 1, .job.run = sharing_mark, .tracers[0] = tracer };
	size_t count = 1;

	while (count < tracer->threads && (sharing.tracers[count] = tracer_create()))
		trace_begin(sharing.tracers[count++], tracer->heap, TRACE_PARALLEL);
	if (count == 1) {
		trace_drain(tracer);
		return;
	}
	for (size_t i = 0; i < count; i++)
		sharing.tracers[i]->sharing = &sharing;
	tracer->mode |= TRACE_PARALLEL;
	workers_run(&sharing.job, count);
	tracer->mode &= ~(unsigned int)TRACE_PARALLEL;
	tracer->sharing = NULL;
	while (--count) {
		tracer->has_overflowed |= sharing.tracers[count]->has_overflowed;
		weak_merge(tracer, sharing.tracers[count]);
		tracer_destroy(sharing.tracers[count]);
	}
}
