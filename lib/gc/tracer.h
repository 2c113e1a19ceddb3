/* SPDX-License-Identifier: MIT */
/*
 * The tracer: a marker's work list, and the loop that empties it. Each collector inlines that loop around its own
 * scan of an entry. An entry is an address, with whatever the collector keeps in its other bits.
 *
 * The list is a bounded stack. A collector that finds it full marks the object, and reports its page with
 * gc_tracer_overflow(). The marked objects there are scanned again later.
 */
#ifndef FALLOW_GC_TRACER_H
#define FALLOW_GC_TRACER_H

#include "base/threads/lock.h"
#include "gc/block.h"
#include "gc/markers.h"

#define GC_STACK_ENTRIES (32 * 1024)
#define GC_SHARED_ENTRIES 1024
#define GC_PREFETCH_MAX 16

/* As a budget of work. */
#define GC_UNBOUNDED SIZE_MAX

struct gc_tracer {
	const struct gc_scanner *scanner;
	struct gc_blocks *blocks;
	struct gc_volunteers *volunteers; /* that may join its team; or NULL */
	struct gc_team *team;		  /* while it has helpers, or is one */
	size_t budget;			  /* entries that a GC_LOOP_SLICED loop may yet take */
	uintptr_t *top;
	/* As a slice ends, each entry in the prefetch queue may put its rest back on a full stack. */
	uintptr_t stack[GC_STACK_ENTRIES + GC_PREFETCH_MAX];
};

/* A collector's half of the tracer. */
struct gc_scanner {
	/* Runs the loop. */
	void (*drain)(struct gc_tracer *tracer);
	/* Has the marked objects of a block scanned again: at least those that began on its @pages. */
	void (*rescan)(struct gc_tracer *tracer, struct gc_block *block, uint64_t pages);
	/* Makes a tracer to help @first, or returns NULL; and frees one, after @first has taken what it found. */
	struct gc_tracer *(*add_helper)(struct gc_tracer *first);
	void (*drop_helper)(struct gc_tracer *first, struct gc_tracer *helper);
};

/* Tracers that mark in parallel. An idle one raises a flag, and the first busy one to see it gives work away. */
struct gc_team {
	_Alignas(CACHE_LINE) _Atomic bool wants_work;
	_Alignas(CACHE_LINE) struct lock lock;
	_Atomic size_t count; /* of @entries */
	_Atomic size_t busy;  /* tracers that have work; the first counts until it waits */
	_Atomic unsigned int is_over;
	struct gc_job job;
	struct gc_tracer *tracers[GC_MARKERS_MAX];
	uintptr_t entries[GC_SHARED_ENTRIES];
};

void gc_tracer_init(struct gc_tracer *tracer, const struct gc_scanner *scanner,
		    struct gc_blocks *blocks);

static inline size_t gc_tracer_depth(const struct gc_tracer *tracer)
{
	return (size_t)(tracer->top - tracer->stack);
}

/* Gives the older part of a stack that ends at @top to an idle tracer. Returns its new top. */
uintptr_t *gc_tracer_give(struct gc_tracer *tracer, uintptr_t *top);

/* The object that begins at @start is marked, but could not be pushed. */
COLD void gc_tracer_overflow(const struct gc_tracer *tracer, const void *start);

/*
 * Has helpers stand by until gc_tracer_close(), for a team of up to @threads. Both may need locks that the host's
 * threads hold, which the tracer itself never does between them.
 */
void gc_tracer_open(struct gc_tracer *tracer, struct gc_team *team, size_t threads);
void gc_tracer_close(struct gc_tracer *tracer);

/* Scans until no stack in the team has an entry. */
void gc_tracer_drain(struct gc_tracer *tracer);

/* Scans about @budget entries, and after them what has overflowed. Returns whether nothing is left. */
bool gc_tracer_advance(struct gc_tracer *tracer, size_t budget);

/* Drops all the work of a tracer that is in no team. */
void gc_tracer_abandon(struct gc_tracer *tracer);

/* These are constants in each copy of the loop. */
enum gc_loop_flag {
	GC_LOOP_PARALLEL = 1,
	GC_LOOP_SLICED = 2,
	GC_LOOP_FIRST_OWN = 4, /* a collector's flags begin here */
};

struct gc_loop_shape {
	unsigned int flags;
	size_t depth;	/* of the prefetch queue; a power of two */
	uintptr_t near; /* an entry this close to the last is taken to be in the cache; or 0 */
};

/* What the loop keeps in registers. The tracer's own @top is stale meanwhile. */
struct gc_loop {
	struct gc_tracer *tracer;
	uintptr_t *top;
	uintptr_t *queue; /* kept apart, or indexing it would force this struct into memory */
	const struct gc_team *team;
	size_t queued, taken;
	uintptr_t entry;
};

static inline unsigned int gc_loop_flags(const struct gc_tracer *tracer)
{
	return (tracer->team ? GC_LOOP_PARALLEL : 0U) |
	       (tracer->budget != GC_UNBOUNDED ? GC_LOOP_SLICED : 0U);
}

static ALWAYS_INLINE struct gc_loop gc_loop_enter(struct gc_tracer *tracer, uintptr_t *queue)
{
	return (struct gc_loop){ tracer, tracer->top, queue, tracer->team, 0, 0, 0 };
}

static ALWAYS_INLINE bool gc_loop_has_room(const struct gc_loop *loop)
{
	return likely(loop->top < loop->tracer->stack + GC_STACK_ENTRIES);
}

enum gc_turn {
	GC_TURN_SCAN, /* @entry is to be scanned */
	GC_TURN_AGAIN,
	GC_TURN_DONE,
};

/* One turn of the loop. An entry waits in a queue while it is prefetched. */
static ALWAYS_INLINE enum gc_turn gc_loop_turn(struct gc_loop *loop, struct gc_loop_shape shape)
{
	if ((shape.flags & GC_LOOP_PARALLEL) && unlikely(relaxed_load(&loop->team->wants_work)))
		loop->top = gc_tracer_give(loop->tracer, loop->top);
	if (likely(loop->top > loop->tracer->stack) &&
	    (!(shape.flags & GC_LOOP_SLICED) || loop->tracer->budget)) {
		const uintptr_t entry = *--loop->top;

		if (shape.flags & GC_LOOP_SLICED)
			loop->tracer->budget--;
		if (likely(entry - loop->entry + shape.near < 2 * shape.near)) {
			loop->entry = entry;
			return GC_TURN_SCAN;
		}
		__builtin_prefetch((void *)(entry & ADDRESS_MASK));
		loop->queue[loop->queued++ % shape.depth] = entry;
		if (unlikely(loop->queued - loop->taken < shape.depth))
			return GC_TURN_AGAIN;
	} else if (loop->queued == loop->taken) {
		return GC_TURN_DONE;
	}
	loop->entry = loop->queue[loop->taken++ % shape.depth];
	return GC_TURN_SCAN;
}

#endif
