/* SPDX-License-Identifier: MIT */
/*
 * A collection cycle. It goes through the phases in order, a slice at a time, and between two slices all of its
 * state is in the cycle, its tracer and the side metadata. So any thread may run the next slice.
 */
#ifndef FALLOW_GC_CYCLE_H
#define FALLOW_GC_CYCLE_H

#include "gc/tracer.h"

enum gc_phase {
	GC_PHASE_IDLE,
	GC_PHASE_ROOTS,	     /* gives blocks their roles, and pushes the roots */
	GC_PHASE_MARKING,    /* empties the work list */
	GC_PHASE_WEAK,	     /* clears weak references, and queues finalizers */
	GC_PHASE_SWEEPING,   /* frees what was not reached, a block at a time */
	GC_PHASE_COMPACTING, /* evacuates sparse blocks */
	GC_PHASES,
};

/* The work of sweeping a block, where that of scanning an object is 1. */
#define GC_BLOCK_WORK 64

struct gc_cycle {
	const struct gc_collector *collector;
	enum fallow_collection kind;
	enum gc_phase phase;
	struct gc_tracer *tracer;
	struct gc_block *unswept; /* the next block for the sweeping phase */
};

struct gc_collector {
	/* Each does about @budget of work, and returns whether its phase is over. A phase with none is skipped. */
	bool (*slices[GC_PHASES])(struct gc_cycle *cycle, size_t budget);
};

#define gc_assert_phase(cycle, expected) ASSERT((cycle)->phase == (expected))

void gc_cycle_begin(struct gc_cycle *cycle, const struct gc_collector *collector,
		    enum fallow_collection kind, struct gc_tracer *tracer);

/* Runs one slice. */
void gc_cycle_advance(struct gc_cycle *cycle, size_t budget);

/* Ends a cycle that has not got past marking. What it has marked stays so. The first leaves its work to the caller. */
void gc_cycle_suspend(struct gc_cycle *cycle);
void gc_cycle_abandon(struct gc_cycle *cycle);

/* A slice of marking, for a collector that has nothing to add. */
bool gc_cycle_mark(struct gc_cycle *cycle, size_t budget);

/* For a slice of sweeping: takes the next of the heap's blocks, or NULL once they or *@budget have run out. */
struct gc_block *gc_cycle_next_unswept(struct gc_cycle *cycle, size_t *budget);

#endif
