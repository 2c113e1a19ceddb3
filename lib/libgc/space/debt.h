/* SPDX-License-Identifier: MIT */
/* Debt: finalizers and links count as allocation, and so bring a collection forward. All of it is locked. */
#ifndef FALLOW_LIBGC_SPACE_DEBT_H
#define FALLOW_LIBGC_SPACE_DEBT_H

#include "libgc/space/state.h"

enum debt_records {
	DEBT_FINALIZERS,
	DEBT_LINKS,
	DEBT_RECORD_KINDS,
};

/* @change is 1 for a record that has been registered, -1 for one that has been withdrawn, or 0. */
void debt_count(enum debt_records records, int change);

/* The bytes of allocation that the records since the last collection count as. */
size_t debt_weight(void);

/* Whether finalizers are dense, and the program has run for long enough to afford another collection. */
bool debt_is_urgent(void);

/* Once for each full collection: how much of what was kept only for finalizers is not to count as live. */
struct cell_bytes debt_soon_free(struct finalizer_counts finalizers, struct cell_bytes resurrected);

/* Ends a collection, which took @cost nanoseconds. */
void debt_conclude(enum fallow_collection kind, struct finalizer_counts finalizers, uint64_t cost);

#endif
