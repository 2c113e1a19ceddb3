/* SPDX-License-Identifier: MIT */
/* A seat is a local heap and its roots. One thread after another takes it for a shift of changes. */
#ifndef SELFTESTS_SHARED_SEAT_H
#define SELFTESTS_SHARED_SEAT_H

#include "selftests/shared/support/graph.h"

/* The places that hold objects: roots, then references of the local and the shared attachment. */
#define SEAT_ROOTS 24
#define SEAT_LOCAL_REFS 8
#define SEAT_SHARED_REFS 4
#define SEAT_PLACES (SEAT_ROOTS + SEAT_LOCAL_REFS + SEAT_SHARED_REFS)

#define SEAT_HUBS 3
#define SEAT_MAILBOXES 2

/* Shared objects that never move, through which the threads exchange others. */
struct exchange {
	struct thing *hubs[SEAT_HUBS];
	struct vector *mailboxes[SEAT_MAILBOXES];
};

struct seat {
	struct fallow_heap *heap;
	const struct exchange *exchange;
	struct thing *pinned;
	struct shadow *pinned_shadow;
	struct fallow_thread *local;
	struct fallow_thread *shared;
	uint64_t random;
	struct graph_census census;
	fallow_value roots[SEAT_ROOTS];
	struct fallow_ref refs[SEAT_PLACES - SEAT_ROOTS];
	struct shadow *expected[SEAT_PLACES];
};

/* The caller, who has attached to the seat's heap as @local, makes @steps changes. */
void seat_work(struct seat *seat, struct fallow_thread *local, size_t steps);

/* Checks all that the seat's roots reach. */
void seat_walk_roots(struct seat *seat, struct fallow_thread *thread, struct graph_census *census);

#endif
