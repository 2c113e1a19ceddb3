/* SPDX-License-Identifier: MIT */
/* Each thread's allocation buffers: zeroed room that it takes from a space a little at a time. */
#ifndef FALLOW_HEAP_MUTATORS_BUFFER_H
#define FALLOW_HEAP_MUTATORS_BUFFER_H

#include "heap/heap.h"

/* Room for an object of @size bytes, as zeros; or NULL. It never collects. */
struct fallow_object *buffer_allocate(struct thread *thread, enum fallow_space space, size_t size,
				      enum urgency urgency);

/* Gives back what is unused, so that the heap can be walked. The next allocation is a slow one. */
void buffer_retire_all(struct thread *thread);

#endif
