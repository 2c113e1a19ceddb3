/* SPDX-License-Identifier: MIT */
/* Lends the spare tracer to one collection at a time. */
#include "heap/collectors/tracers.h"

#include "base/kernel/clock.h"
#include "base/threads/fork.h"
#include "heap/collectors/trace.h"
#include "profile/sampler.h"

#define NAP (50 * MICROSECOND)

static struct tracer spare;

/* While it is lent: one more than fork_generation(), so that a child finds it free. */
static _Atomic unsigned int lent_in;

static bool tracers_lend_spare(struct fallow_heap *heap)
{
	const unsigned int now = fork_generation() + 1;

	if (atomic_exchange(&lent_in, now) == now)
		return false;
	trace_open(heap->collectors.tracer = &spare, heap);
	return true;
}

void tracers_drop(struct fallow_heap *heap)
{
	if (heap->collectors.tracer == &spare) {
		trace_close(&spare);
		lent_in = 0;
	} else if (heap->collectors.tracer) {
		trace_destroy(heap->collectors.tracer);
	}
	heap->collectors.tracer = NULL;
}

bool tracers_give_own(struct fallow_heap *heap)
{
	struct tracer *own = heap->collectors.tracer;
	bool was_paused;

	if (own && own != &spare)
		return true;
	/* A profile would blame it on the allocation that has led to the collection. */
	was_paused = sampler_set_paused(true);
	own = trace_create(heap);
	sampler_set_paused(was_paused);
	if (!own)
		return false;
	tracers_drop(heap);
	heap->collectors.tracer = own;
	return true;
}

void tracers_provide(struct fallow_heap *heap)
{
	if (heap->collectors.tracer || (heap_is_small(heap) && tracers_lend_spare(heap)))
		return;
	while (!tracers_give_own(heap) && !tracers_lend_spare(heap))
		clock_sleep(NAP);
}

void tracers_withdraw(struct fallow_heap *heap)
{
	if (heap->collectors.tracer == &spare ||
	    (heap_is_small(heap) && heap->collectors.phase == FALLOW_PHASE_IDLE))
		tracers_drop(heap);
}
