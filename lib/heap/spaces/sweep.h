/* SPDX-License-Identifier: MIT */
/* Lazy sweeping within blocks: finds a space's holes as they are needed, and hands them out. */
#ifndef FALLOW_HEAP_SPACES_SWEEP_H
#define FALLOW_HEAP_SPACES_SWEEP_H

#include "heap/heap.h"

/* A smaller hole is never used for young objects. Walking a young block relies on that. */
#define SWEEP_YOUNG_HOLE_MIN 128

/* A larger object that does not fit the buffer at hand is placed by itself. */
#define SWEEP_SMALL_MAX KIB

struct sweep_request {
	enum fallow_space space;
	size_t least;
	size_t most;
	enum urgency urgency;
};

void sweep_init(struct fallow_heap *heap);
void sweep_destroy(struct fallow_heap *heap);

/* The sweepers that the calling thread should use. */
struct sweepers *sweep_here(const struct heap_space *space);

/* Takes room from @sweeper, or returns an empty span. It holds zeros if the sweeper says so. */
struct span sweep_take(struct fallow_heap *heap, struct sweeper *sweeper,
		       const struct sweep_request *request);

/* Returns the unused @rest of what was taken from a space's small sweeper. If more has been taken since, it stays a hole. */
void sweep_give_back(struct fallow_heap *heap, enum fallow_space space, struct span rest);

/* Makes the young blocks walkable. The threads' buffers have been given back. */
void sweep_pause(struct fallow_heap *heap);

#endif
