/* SPDX-License-Identifier: MIT */
/* The remembered set: which old objects may refer to young ones. */
#ifndef FALLOW_HEAP_ROOTS_BARRIER_H
#define FALLOW_HEAP_ROOTS_BARRIER_H

#include "heap/heap.h"

/* Has the next young collection scan all of @object, whose stores skip the barrier until then. */
void barrier_remember(struct fallow_heap *heap, struct fallow_object *object);

#endif
