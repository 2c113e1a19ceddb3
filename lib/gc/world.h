/* SPDX-License-Identifier: MIT */
/*
 * A world: the registry of the mutators that use a heap, and the protocol by which one of them stops the others.
 * A mutator stops by parking itself. It is asked to in one of two ways: by a flag that it polls, or by a signal.
 */
#ifndef FALLOW_GC_WORLD_H
#define FALLOW_GC_WORLD_H

#include <sys/types.h>

#include "base/data/list.h"
#include "base/threads/lock.h"
#include "gc/markers.h"

enum gc_mutator_state {
	GC_RUNNING,
	GC_PARKED,   /* its stack is ready to be scanned, and it touches nothing of the heap's */
	GC_VANISHED, /* its thread has ended without running its destructors */
};

struct gc_mutator {
	_Atomic unsigned int state;
	bool is_blocking; /* it is parked for the length of a call */
	bool was_named;	  /* for keeping the others waiting */
	pid_t id;	  /* of its thread */
	struct gc_world *world;
	struct list link;
};

struct gc_world {
	/* Held throughout a stop, and to change the list. Where mutators poll, only a parked one may wait for it. */
	struct lock lock;
	_Atomic unsigned int is_stopping;
	int signal; /* whose handler parks a mutator; or 0 if they poll */
	struct list mutators;
	size_t cpus;	    /* that they may run on; or 0 if no wait is to begin with a spin */
	_Atomic bool spins; /* in this stop, since each running mutator has a CPU */
	struct gc_volunteers volunteers;
};

/* These two are for the mutator's own thread, even in a signal's handler. The second waits out any stop. */
void gc_mutator_park(struct gc_mutator *mutator);
void gc_mutator_unpark(struct gc_mutator *mutator);

/* For a mutator that has polled: parks it until the stop is over, and has it help with collecting meanwhile. */
void gc_mutator_wait_and_help(struct gc_mutator *mutator);

/* The rest need the world's lock. */

void gc_world_add(struct gc_world *world, struct gc_mutator *mutator);
void gc_world_remove(struct gc_mutator *mutator);

/* Sends the world's signal. False if the thread has vanished. */
bool gc_mutator_signal(struct gc_mutator *mutator);

/* Asks the running mutators to park, and returns once they have. Any polled flags are raised between the two. */
void gc_world_request_stop(struct gc_world *world);
void gc_world_await_stop(struct gc_world *world);

void gc_world_resume(struct gc_world *world);

void gc_world_check(const struct gc_world *world);

#endif
