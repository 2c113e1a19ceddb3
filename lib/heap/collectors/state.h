/* SPDX-License-Identifier: MIT */
/* What a heap's collections keep: from one slice to the next, and from one collection to the next. */
#ifndef FALLOW_HEAP_COLLECTORS_STATE_H
#define FALLOW_HEAP_COLLECTORS_STATE_H

#include <fallow/events.h>

#include "base/data/vector.h"
#include "gc/background.h"
#include "gc/cycle.h"
#include "gc/pacer.h"

/* Each is in the file of its name. */
extern const struct gc_collector young_collector, old_collector;

/* What tracing has left for a concurrent cycle to do. */
enum finding {
	FINDING_GREY,	  /* the work list's entries */
	FINDING_DEFERRED, /* likewise, for marked objects whose callbacks must wait for a pause */
	FINDING_WEAK,	  /* see discover.h */
	FINDING_REFERRER, /* see candidates.h */
	FINDINGS,
};

struct findings {
	struct vector of[FINDINGS];
	size_t marked; /* bytes */
	bool is_incomplete;
};

/* See marking.h. */
struct marking {
	_Alignas(CACHE_LINE) struct lock lock; /* guards all but @background */
	struct findings found;
	struct vector unchecked; /* what is left of the weak list, in a pass over that */
	unsigned int passes_left;
	size_t marked_at_pass;
	unsigned int slices; /* under way */
	bool is_held;	     /* only the thread that has stopped the heap may begin one */
	struct tracer *idle_tracers;
	struct gc_background background;

	/* These are read without the lock. */
	_Atomic bool needs_pause; /* nothing more can be done beside the program */
	_Atomic bool has_deferred;
	_Atomic size_t marked;
	_Atomic uint64_t time;	      /* that the slices have taken */
	_Atomic uint64_t assist_time; /* of all cycles */
};

/* See runway.h. */
struct runway {
	double cost; /* of marking, in nanoseconds for each live byte */
	double growth; /* the share of what was promoted before the last old collection that it found alive */

	/* As the cycle began. */
	uint64_t began_at;
	size_t threads;	 /* for the background */
	size_t occupied; /* and so the most that there can be to mark */
	size_t expected;
	size_t free;
	size_t length;

	/* As of the last pause. */
	size_t used;
	double survival; /* the runway that was used for each byte allocated */
};

/* Blocks are sorted by how full they are into this many grades. */
#define COMPACT_GRADES 16

/* Some sparse blocks, and what evacuating them would gain. */
struct compaction_gain {
	struct gc_block *grades[COMPACT_GRADES + 1]; /* linked by next_to_move */
	size_t size;
	size_t live;
	size_t stranded; /* in holes too small to allocate from */
};

/* See lazy.h. */
struct lazy_sweep {
	struct gc_block *next; /* or NULL */
	struct gc_block *last;
	struct compaction_gain gain;
};

/* See evacuate.h. */
struct evacuation {
	size_t done;  /* candidates */
	size_t moved; /* of those, the ones that have been emptied */
	struct gc_block *destination;
	size_t free_before; /* the room for new blocks at the first slice */
	bool is_behind;	    /* that room is running out faster than the candidates are */
	bool has_failed;    /* in the last cycle, to empty most of its candidates */
};

struct collectors {
	struct gc_cycle cycle;
	struct tracer *tracer;
	size_t threads;		  /* that the cycle may use */
	unsigned int compactions; /* rounds so far in the cycle */
	size_t survived;	  /* bytes so far, from the cycle's young blocks */
	size_t survived_densely;  /* of those, from dense ones */

	/* A concurrent cycle. See concurrent.h. */
	enum fallow_phase phase;
	uint64_t deadline;     /* for its work in this pause */
	bool has_marked_roots; /* once, and all that they led to */
	bool is_overdue;       /* room has run out, so the next pause must end the marking */
	bool wants_compaction; /* by an old collection that stops the heap */
	struct evacuation evacuation;
	struct runway runway;
	struct lazy_sweep lazy;
	struct marking marking;

	uint64_t holders_cost; /* nanoseconds that the cycle has spent in local heaps */

	/* See schedule.c. */
	size_t spent_since_old; /* of the budgets, until the last collection */
	size_t promoted_since_old;
	size_t rest; /* old collections until young ones are tried again */
	size_t last_rest;
	unsigned int starved; /* old collections in a row that made next to no room */
	bool old_is_due;
	bool survivors_are_dense;
	size_t stranded; /* in holes that were no use, when the heap last had to collect for room */
	uint64_t moved_bytes;
	uint64_t allocated_at_last[GC_COLLECTION_KINDS];
};

#endif
