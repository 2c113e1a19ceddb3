/* SPDX-License-Identifier: MIT */
/*
 * A world: a shared heap, the local heaps that may refer to it, and the threads attached to any of
 * them. This is the protocol by which one thread stops the others.
 */
#ifndef FALLOW_HEAP_WORLD_H
#define FALLOW_HEAP_WORLD_H

#include "heap/heap.h"

enum runner_state {
	RUNNER_RUNNING,
	RUNNER_STILL, /* parked, or in a blocking call: it touches nothing of any heap's */
};

/* A system thread's part in one world, which all its attachments there have in common. */
struct runner {
	_Atomic unsigned int state;
	unsigned int attachments;
	unsigned int holds; /* scopes in which it may not park */
	bool is_blocking;
	struct world *world;
	struct list link;
};

struct world {
	/* Held throughout a stop, and to change a list. Only a thread that is still may wait for it. */
	struct lock lock;
	_Atomic unsigned int stopping;
	struct fallow_heap *shared;
	struct list runners;
	struct list link; /* among all worlds */
};

/* The caller has saved its contexts. Until runner_go(), another thread may collect. */
void runner_hold_still(struct runner *runner);

/* Waits out any stop. */
void runner_go(struct runner *runner);

/* Take and drop the world's lock, for a thread that has saved its contexts or has no @runner. */
void world_enter(struct world *world, struct runner *runner);
void world_leave(struct world *world, struct runner *runner);

/* With the lock held: returns once every runner is still. world_leave() lets them go. */
void world_stop(struct world *world);

#endif
