/* SPDX-License-Identifier: MIT */
/* What finalizers and links add to the case for a collection. All of it is locked. */
#ifndef FALLOW_HEAP_CELLS_BURDEN_H
#define FALLOW_HEAP_CELLS_BURDEN_H

#include "heap/cells/finalizers.h"

enum burden_records {
	BURDEN_FINALIZERS,
	BURDEN_LINKS,
	BURDEN_RECORD_KINDS,
};

/* Counts one that has been registered or withdrawn; or neither, for 0. */
void burden_count(enum burden_records records, int change);

/* The bytes of allocation that those since the last collection count as. */
size_t burden_weight(void);

/* Whether finalizers are dense, and the program has run for long enough to afford another collection. */
bool burden_is_urgent(bool may_be_young);

/* Once for each full collection: how much of what was kept only for finalizers is not to count as live. */
struct mark_tally burden_soon_free(struct finalizers_census finalizers,
				   struct mark_tally reprieved);

/* Ends a collection, which took @cost nanoseconds. */
void burden_conclude(enum fallow_collection kind, struct finalizers_census finalizers,
		     uint64_t cost);

#endif
