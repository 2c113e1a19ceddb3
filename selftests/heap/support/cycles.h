/* SPDX-License-Identifier: MIT */
/* Drives the world's concurrent cycles by allocating, and follows them with a listener. */
#ifndef SELFTESTS_HEAP_CYCLES_H
#define SELFTESTS_HEAP_CYCLES_H

#include "selftests/heap/support/world.h"

#define CYCLES_GOAL 100000

/* The list in root 0, which takes many pauses to mark. Root 1 holds what is allocated to bring cycles on. */
#define CYCLES_NODES (8 * MIB / SCALE / sizeof(struct node))
#define CYCLES_FREE_ROOT 2

struct cycles {
	enum fallow_phase phase;
	size_t entered[FALLOW_PHASE_SWEEPING + 1];
	_Atomic bool is_collecting; /* between collection_began and collection_ended */
	size_t stops; /* old or full collections that were no part of a concurrent cycle */
};

extern struct cycles cycles;

/* Opens the world, with the shortest pause goal and that list. It skips the test if writes cannot be tracked. */
void cycles_open(struct fallow_heap_options options);

/* Allocates a little that is promoted, and drops as much. */
void cycles_step(void);

/* Steps until the heap next enters @phase. */
void cycles_enter(enum fallow_phase phase);

/* Steps through a cycle that begins after this call, and its sweeping. */
void cycles_run(void);

#endif
