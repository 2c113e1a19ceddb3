/* SPDX-License-Identifier: MIT */
/* What a heap's collections keep: from one slice to the next, and from one collection to the next. */
#ifndef FALLOW_HEAP_COLLECTORS_STATE_H
#define FALLOW_HEAP_COLLECTORS_STATE_H

#include "gc/cycle.h"
#include "gc/pacer.h"

/* Each is in the file of its name. */
extern const struct gc_collector young_collector, old_collector;

struct collectors {
	struct gc_cycle cycle;
	struct tracer *tracer;
	size_t threads;		  /* that the cycle may use */
	unsigned int compactions; /* rounds so far in the cycle */
	size_t survived;	  /* bytes so far, from the cycle's young blocks */
	size_t survived_densely;  /* of those, from dense ones */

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
