/* SPDX-License-Identifier: MIT */
/* libgc's way of sizing a heap, on top of the pacer; and the choice between young and full collections. */
#ifndef FALLOW_LIBGC_SPACE_SIZING_H
#define FALLOW_LIBGC_SPACE_SIZING_H

#include "libgc/space/state.h"

void sizing_init(void);

/* Counts bytes handed out, and bytes that come back without a collection. */
void sizing_spend(size_t size);
void sizing_refund(size_t size);

/* Whether to collect rather than take @size more bytes of pages. */
bool sizing_is_due(size_t size);

/* The bytes that count as allocated since the last collection, and about how many more will make the next due. */
size_t sizing_spent(void);
size_t sizing_left(void);

/* Whether finalizers and links call for a collection, whatever room there is. The next one takes the reason into account. */
bool sizing_is_pressed(void);

enum fallow_collection sizing_choose(void);

/* Delays the next try, after a collection has been abandoned. */
void sizing_put_off(void);

/* What a collection has found. */
struct sizing_report {
	enum fallow_collection kind;
	struct cell_counts counts;
	struct cell_bytes resurrected; /* of the live cells */
	struct finalizer_counts finalizers;
	size_t occupied_before;
	size_t root_bytes;
	size_t allocated_meanwhile; /* while it was premarking */
	uint64_t cost;		    /* so far, in nanoseconds */
	uint64_t unshared_cost;	    /* of that, for finalizers and links */
};

struct sizing_plan {
	bool wants_tracking;
	bool has_shrunk;
};

struct sizing_plan sizing_learn(const struct sizing_report *report);

/* Ends that collection, which took @cost in all, the program's faults on tracked pages included. */
void sizing_conclude(enum fallow_collection kind, uint64_t cost);

/* How long marking is likely to take on one thread. */
uint64_t sizing_expected_work(enum fallow_collection kind);

#endif
