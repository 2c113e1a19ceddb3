/* SPDX-License-Identifier: MIT */
/*
 * The pacer decides how far a heap may grow, and when it collects. Each old collection sets a headroom above the
 * live data, and in a precise heap a ceiling for all its blocks. Each collection of either kind sets a budget, which is what may be allocated before the next.
 */
#ifndef FALLOW_GC_PACER_H
#define FALLOW_GC_PACER_H

#include <fallow/heap.h>

#include "base/compiler.h"
#include "base/kernel/cgroup.h"

#define GC_COLLECTION_KINDS (FALLOW_COLLECT_FULL + 1)

#define GC_NURSERY_MIN (2 * MIB)

/* What a heap may take past its limits, in order to report that it is out of memory. */
#define GC_OVERSHOOT (2 * MIB)

/* What the embedder has asked for. Zero leaves any of them to the pacer. */
struct gc_goals {
	double growth_factor; /* zero sets no ceiling */
	size_t soft_limit;
	size_t initial_size;
	size_t nursery_size;
	uint64_t pause; /* never zero in a precise heap; NEVER for no goal */
	bool pause_is_default;
};

struct gc_pacer {
	struct gc_goals goals;
	size_t limit;
	size_t ceiling;	   /* past this, the heap would rather collect than take another block */
	size_t nursery;	   /* the budget that it wants, if there is room */
	size_t affordable; /* the budget whose young collection would fit the pause goal */
	size_t spent;	   /* since the last collection */
	size_t budget;
	size_t live; /* after the last old collection */
	size_t headroom;
	unsigned int calm_collections; /* young ones in a row that little has survived */

	uint64_t collections[GC_COLLECTION_KINDS];
	uint64_t last_pause[GC_COLLECTION_KINDS];
	uint64_t total_pause[GC_COLLECTION_KINDS];
	uint64_t longest_pause;
	uint64_t pause_counts[FALLOW_PAUSE_BUCKETS];
	uint64_t concurrent_collections;
	uint64_t ended_at;
	uint64_t old_ended_at;

	size_t cgroup_checked_to; /* the heap may commit this much without another look */
	bool cgroup_has_refused;  /* at the last look since an old collection */
	struct cgroup cgroup;
};

/* What a collection has found and cost. Times are in nanoseconds. */
struct gc_outcome {
	enum fallow_collection kind;
	uint64_t started_at;
	uint64_t pause;
	uint64_t wait; /* the part of that before all threads had stopped */
	uint64_t
		fixed_cost; /* since the collection before, of what does not depend on the survivors */
	uint64_t marking;	/* the part of the pause that went to a concurrent cycle */
	size_t remembered;	/* objects and slots */
	size_t occupied_before; /* by old objects */
	size_t occupied;
};

/* The pause goal that follows from a heap's @option, which may be 0, and from FALLOW_PAUSE; or else the @usual one. */
uint64_t gc_pacer_pause_goal(uint64_t option, uint64_t usual);

void gc_pacer_init(struct gc_pacer *pacer, size_t limit, size_t headroom, size_t budget);

static inline void gc_pacer_refund(struct gc_pacer *pacer, size_t size)
{
	pacer->spent = size_excess(pacer->spent, size);
}

static inline uint64_t gc_pacer_collections(const struct gc_pacer *pacer)
{
	return pacer->collections[FALLOW_COLLECT_YOUNG] + pacer->collections[FALLOW_COLLECT_OLD] +
	       pacer->collections[FALLOW_COLLECT_FULL];
}

/* Whether the cgroup has room for a heap of @committed bytes to take @size more. An @urgent heap may come nearer. */
bool gc_pacer_cgroup_allows(struct gc_pacer *pacer, size_t committed, size_t size, bool urgent);

/* The two rules for the headroom. The first keeps old collections to a small share of the time. */
size_t gc_pacer_headroom_for_time(const struct gc_pacer *pacer, const struct gc_outcome *outcome,
				  bool has_nursery);

/* The second is libgc's, and follows the next collection's work. @scanned is the part of @live that has pointers. */
size_t gc_pacer_headroom_for_work(size_t live, size_t scanned, size_t root_bytes, size_t divisor);

/* After an old collection. */
void gc_pacer_set_headroom(struct gc_pacer *pacer, size_t live, size_t headroom, size_t committed);

/* Next, in a precise heap: sets the ceiling from the goals, and fits the headroom under it. */
void gc_pacer_set_ceiling(struct gc_pacer *pacer, size_t committed);

/* Starts again from the smallest nursery. */
void gc_pacer_reset_nursery(struct gc_pacer *pacer);

/* After any collection: sets the next budget. Without a nursery, that is what is left of the headroom. */
void gc_pacer_set_budget(struct gc_pacer *pacer, const struct gc_outcome *outcome,
			 bool has_nursery);

/* How many remembered objects and slots a young collection can scan within the pause goal. */
size_t gc_pacer_most_remembered(const struct gc_pacer *pacer);

/* Counts an old collection whose pauses are counted as young ones, and that began at @started_at. */
void gc_pacer_count_concurrent(struct gc_pacer *pacer, uint64_t started_at);

/* Adds a pause to the heap's figures and the process's. */
void gc_pacer_count_pause(struct gc_pacer *pacer, uint64_t pause);

/* Lastly: adds the collection to the heap's figures and the process's. */
void gc_pacer_count(struct gc_pacer *pacer, const struct gc_outcome *outcome);

void gc_pacer_check(const struct gc_pacer *pacer);

#endif
