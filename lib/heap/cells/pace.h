/* SPDX-License-Identifier: MIT */
/* When the heap of cells collects, and whether all of itself. */
#ifndef FALLOW_HEAP_CELLS_PACE_H
#define FALLOW_HEAP_CELLS_PACE_H

#include "heap/cells/finalizers.h"
#include "heap/cells/settle.h"

void pace_init(void);

/* Counts bytes handed out, and bytes that come back without a collection. */
void pace_spend(size_t size);
void pace_refund(size_t size);

/* Whether to collect rather than take @size more bytes of leaves. */
bool pace_is_due(size_t size);

/* Whether finalizers and links call for a collection, whatever room there is. The next one heeds why. */
bool pace_is_pressed(void);

enum fallow_collection pace_choose(void);

/* The marks are not those of a whole collection. */
void pace_demand_full(void);
bool pace_allows_young(void);

/* A collection has been abandoned. */
void pace_put_off(void);

/* What a collection has found. */
struct pace_lesson {
	enum fallow_collection kind;
	struct cells_census census;
	struct mark_tally reprieved; /* of the census */
	struct finalizers_census finalizers;
	size_t occupied_before;
	size_t root_bytes;
	uint64_t cost;		/* so far, in nanoseconds */
	uint64_t unshared_cost; /* of that, for finalizers and links */
};

struct pace_advice {
	bool wants_tracking;
	bool has_shrunk;
};

struct pace_advice pace_learn(const struct pace_lesson *lesson);

/* Ends that collection, which took @cost in all, the program's faults on tracked pages included. */
void pace_conclude(enum fallow_collection kind, uint64_t cost, bool is_tracking);

/* How long marking is likely to take on one thread. */
uint64_t pace_expected_work(enum fallow_collection kind);

#endif
