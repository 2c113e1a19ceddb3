/* SPDX-License-Identifier: MIT */
/* Stops a heap, so that it can be collected or examined. */
#ifndef FALLOW_HEAP_MUTATORS_STOP_H
#define FALLOW_HEAP_MUTATORS_STOP_H

#include "heap/heap.h"

/* For the shared heap this stops every thread of its world, and so its local heaps too. */
void stop_begin(struct thread *thread);

/* Likewise for a collection, unless the heap has by then had more than @collections. Returns whether it stopped. */
bool stop_begin_pause(struct thread *thread, uint64_t collections);

void stop_end(struct thread *thread);

/* Whether @thread is in a scope that keeps its heap from being collected. */
bool stop_is_forbidden(const struct thread *thread);

/* Aborts if @thread has said that it will reach no safepoint, or is not running at all. */
void stop_require_allowed(const struct thread *thread);

#endif
