/* SPDX-License-Identifier: MIT */
/* Objects that each have a shadow outside the heaps, against which every load is checked. */
#ifndef SELFTESTS_SHARED_GRAPH_H
#define SELFTESTS_SHARED_GRAPH_H

#include "selftests/shared/support/team.h"

#define GRAPH_WALKERS 16

struct shadow {
	pthread_mutex_t lock; /* makes one step of a slot and its edge; held over no safepoint */
	size_t length;
	uint64_t hash; /* 0 if it was not asked for */
	bool is_shared;
	atomic_bool is_dead; /* a weak slot that referred to it has been found cleared */
	atomic_bool is_finalized;
	unsigned int seen[GRAPH_WALKERS];
	struct shadow *weak;
	struct shadow *edges[];
};

struct thing {
	struct fallow_array array;
	struct shadow *shadow;
	fallow_value weak;
	fallow_value slots[];
};

/* Counts each object once, however often graph_walk() meets it. */
struct graph_census {
	size_t walker; /* no two threads use the same one at once */
	unsigned int stamp;
	size_t local;
	size_t shared;
};

struct graph {
	struct fallow_class *strong; /* its instances do not use their weak slot */
	struct fallow_class *mixed;
	bool barrier_free;
	atomic_size_t cleared;
	atomic_size_t finalized;
};

extern struct graph graph;

void graph_open(bool barrier_free);
struct thing *graph_new(struct fallow_thread *thread, const struct fallow_class *type,
			size_t length, enum fallow_space space);

/* A non-movable one that owns some machine code. */
struct thing *graph_new_code(struct fallow_thread *thread, size_t length);

/* One that has been saved in a snapshot and restored, and so is immortal. */
struct thing *graph_new_restored(struct fallow_thread *thread, size_t length);

void graph_add_finalizer(struct fallow_thread *thread, struct thing *thing);

/* Return: the object in @value, which must be that of @shadow. Both may be nothing. */
struct thing *graph_expect(fallow_value value, struct shadow *shadow);

struct thing *graph_load(struct thing *holder, size_t index);
struct thing *graph_load_weak(struct fallow_thread *thread, struct thing *holder);
void graph_store(struct fallow_thread *thread, struct thing *holder, size_t index,
		 struct thing *target);
void graph_store_weak(struct fallow_thread *thread, struct thing *holder, struct thing *target);

/*
 * Swaps @thing, which may be NULL, with a slot of the @mailbox, atomically and with no lock. Return: what was there.
 */
struct thing *graph_swap(struct fallow_thread *thread, struct vector *mailbox, size_t index,
			 struct thing *thing);

/* Checks all that @thing reaches. It is no safepoint. */
void graph_walk(struct fallow_thread *thread, struct thing *thing, struct graph_census *census);

#endif
