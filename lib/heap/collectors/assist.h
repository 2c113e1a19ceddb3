/* SPDX-License-Identifier: MIT */
/* What the threads that allocate do for a concurrent cycle, outside pauses. */
#ifndef FALLOW_HEAP_COLLECTORS_ASSIST_H
#define FALLOW_HEAP_COLLECTORS_ASSIST_H

#include "heap/heap.h"

/* Marks or sweeps for what @thread has allocated. Returns whether the cycle wants a young collection now. */
bool assist_cycle(struct thread *thread);

/* Marks or sweeps until @deadline, or until the cycle wants a young collection. Returns whether it does. */
bool assist_until(struct fallow_heap *heap, uint64_t deadline);

/* After @size bytes have been refused: sweeps some more, if that may make room. Returns whether it did. */
bool assist_sweep_for_room(struct fallow_heap *heap, size_t size, enum urgency urgency);

#endif
