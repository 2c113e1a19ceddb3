/* SPDX-License-Identifier: MIT */
/* Takes a cycle from phase to phase. */
#include "gc/cycle.h"

void gc_cycle_begin(struct gc_cycle *cycle, const struct gc_collector *collector,
		    enum fallow_collection kind, struct gc_tracer *tracer)
{
	gc_assert_phase(cycle, GC_PHASE_IDLE);
	ASSERT(!gc_tracer_depth(tracer));
	*cycle = (struct gc_cycle){ collector, kind, GC_PHASE_ROOTS, tracer, NULL };
}

void gc_cycle_advance(struct gc_cycle *cycle, size_t budget)
{
	struct gc_blocks *blocks = cycle->tracer->blocks;

	ASSERT(cycle->phase != GC_PHASE_IDLE && budget);
	if (!cycle->collector->slices[cycle->phase](cycle, budget))
		return;
	ASSERT(cycle->phase == GC_PHASE_ROOTS ||
	       (!gc_tracer_depth(cycle->tracer) && !blocks->has_overflowed));
	do
		cycle->phase = (cycle->phase + 1) % GC_PHASES;
	while (cycle->phase != GC_PHASE_IDLE && !cycle->collector->slices[cycle->phase]);
	if (cycle->phase == GC_PHASE_SWEEPING)
		cycle->unswept = gc_block_after(blocks, &blocks->all);
}

void gc_cycle_suspend(struct gc_cycle *cycle)
{
	ASSERT(cycle->phase != GC_PHASE_IDLE && cycle->phase <= GC_PHASE_WEAK);
	cycle->phase = GC_PHASE_IDLE;
}

void gc_cycle_abandon(struct gc_cycle *cycle)
{
	gc_cycle_suspend(cycle);
	gc_tracer_abandon(cycle->tracer);
}

bool gc_cycle_mark(struct gc_cycle *cycle, size_t budget)
{
	gc_assert_phase(cycle, GC_PHASE_MARKING);
	return gc_tracer_advance(cycle->tracer, budget);
}

struct gc_block *gc_cycle_next_unswept(struct gc_cycle *cycle, size_t *budget)
{
	struct gc_block *block = *budget ? cycle->unswept : NULL;

	gc_assert_phase(cycle, GC_PHASE_SWEEPING);
	if (block)
		cycle->unswept = gc_block_after(block->owner, &block->link);
	*budget = size_excess(*budget, GC_BLOCK_WORK);
	return block;
}
