/* SPDX-License-Identifier: MIT */
/* What finalizers and links add to the case for a collection. All of it is locked. */
#ifndef FALLOW_LIBGC_SPACE_PACING_H
#define FALLOW_LIBGC_SPACE_PACING_H

#include "libgc/space/state.h"

enum pacing_records {
	PACING_FINALIZERS,
	PACING_LINKS,
	PACING_RECORD_KINDS,
};

/* Counts one that has been registered or withdrawn; or neither, for 0. */
void pacing_count(enum pacing_records records, int change);

/* The bytes of allocation that those since the last collection count as. */
size_t pacing_weight(void);

/* Whether finalizers are dense, and the program has run for long enough to afford another collection. */
bool pacing_is_urgent(bool may_be_young);

/* Once for each full collection: how much of what was kept only for finalizers is not to count as live. */
struct cell_bytes pacing_soon_free(struct finalizer_counts finalizers,
				   struct cell_bytes resurrected);

/* Ends a collection, which took @cost nanoseconds. */
void pacing_conclude(enum fallow_collection kind, struct finalizer_counts finalizers,
		     uint64_t cost);

#endif
