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
	TRACE_SHADING = GC_LOOP_FIRST_OWN
			<< 3, /* it is young, and reports the white objects that it meets */
	TRACE_CONCURRENT = GC_LOOP_FIRST_OWN << 4, /* it marks the condemned cohort */
	TRACE_REFERRERS = GC_LOOP_FIRST_OWN
			  << 5,			/* it reports the slots that refer to candidates */
	TRACE_OUTSIDE = GC_LOOP_FIRST_OWN << 6, /* a reference may lead outside the heaps */
	TRACE_FLAGS_END = GC_LOOP_FIRST_OWN << 7,
};

/* An entry of the work list is an address, these flags, and which piece of the elements is next. */
#define ENTRY_MARKED 1
#define ENTRY_INTERIOR 2 /* only among the deferred: its object has yet to be found */
#define ENTRY_PIECE_SHIFT 48

struct tracer {
	struct fallow_visitor visitor;
	unsigned int flags;
	/* What is being visited, if TRACE_LOCAL or if it may have weak slots. No slot stands for all. */
	struct remembered_slot holder;

	/* For a concurrent cycle. */
	struct findings found;
	struct tracer *next_idle;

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

/* Those that any tracer of @heap has at present. */
static inline unsigned int tracer_standing_flags(const struct fallow_heap *heap)
{
	return (heap->spaces.candidates.all ? TRACE_REFERRERS : 0U) |
	       (heap->tagging.refers_outside ? TRACE_OUTSIDE : 0U);
}

static inline void tracer_report(struct tracer *tracer, enum finding kind, uintptr_t entry)
{
	tracer->found.is_incomplete |= !vector_push(&tracer->found.of[kind], entry);
}

/* Moves all that @from has into @findings. */
static inline void findings_take(struct findings *findings, struct findings *from)
{
	for (enum finding kind = 0; kind < FINDINGS; kind++) {
		findings->is_incomplete |=
			!vector_move(&findings->of[kind], &from->of[kind], from->of[kind].count);
		from->of[kind].count = 0;
	}
	findings->marked += from->marked;
	findings->is_incomplete |= from->is_incomplete;
	from->marked = 0;
	from->is_incomplete = false;
}

static inline void findings_free(struct findings *findings)
{
	for (enum finding kind = 0; kind < FINDINGS; kind++)
		vector_free(&findings->of[kind]);
	*findings = (struct findings){ 0 };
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
