/* SPDX-License-Identifier: MIT */
/* Marking beside the program: threads of the marker pool run a collector's slices for as long as it has any. */
#ifndef FALLOW_GC_BACKGROUND_H
#define FALLOW_GC_BACKGROUND_H

#include "base/threads/atomic.h"
#include "gc/markers.h"

struct gc_background {
	/* Does some tens of microseconds of work. Returns false if none is left. */
	bool (*slice)(struct gc_background *background);
	/* Runs in the child of a fork. Any slice that was under way has vanished with its thread. */
	void (*recover)(struct gc_background *background);

	/* The rest begin as zeros. */
	struct gc_job job;
	bool is_open;
	_Atomic bool is_stopping;
	_Atomic unsigned int present; /* threads that are running slices */
};

/* Only one thread at a time may call these. This one sets @threads to work, unless some are at it already. */
void gc_background_start(struct gc_background *background, size_t threads);

/* Returns once they have finished their slices. */
void gc_background_stop(struct gc_background *background);

#endif
