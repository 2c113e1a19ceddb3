/* SPDX-License-Identifier: MIT */
/* The precise heap's state around the core's tracer. */
#ifndef FALLOW_HEAP_COLLECTORS_TRACER_H
#define FALLOW_HEAP_COLLECTORS_TRACER_H

#include "gc/tracer.h"
#include "heap/objects/visitor.h"
#include "heap/spaces/block.h"

/* With the core's, these are constants in each copy of the loop. */
enum trace_flag {
	TRACE_YOUNG = GC_LOOP_FIRST_OWN,	 /* it copies or promotes what it reaches */
	TRACE_AWAITING = GC_LOOP_FIRST_OWN << 1, /* ephemerons wait in @awaited for their keys */
	TRACE_LOCAL = GC_LOOP_FIRST_OWN << 2,	 /* it may meet shared or restored objects */
	TRACE_FLAGS_END = GC_LOOP_FIRST_OWN << 3,
};

struct tracer {
	struct fallow_visitor visitor;
	unsigned int flags;
	struct remembered_slot
		holder; /* what is being visited, if TRACE_LOCAL; no slot stands for all */

	/* See discover.h. */
	struct vector weak_slots;
	struct vector ephemerons;
	struct table awaited;
	size_t first_ready;

	/* See promote.h. */
	struct span room;
	unsigned int dense_blocks;
	bool may_promote_dense;

	struct gc_tracer gc;
};

static inline struct tracer *tracer_of(struct fallow_visitor *visitor)
{
	return container_of(visitor, struct tracer, visitor);
}

static ALWAYS_INLINE struct tracer *trace_of(const struct gc_tracer *gc)
{
	return container_of(gc, struct tracer, gc);
}

/* The tracers of a team take turns at the heap's tables. */
static inline void tracer_lock_heap(const struct tracer *tracer)
{
	if (tracer->gc.team)
		lock_acquire(&tracer->visitor.heap->lock);
}

static inline void tracer_unlock_heap(const struct tracer *tracer)
{
	if (tracer->gc.team)
		lock_release(&tracer->visitor.heap->lock);
}

#endif
