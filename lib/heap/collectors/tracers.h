/* SPDX-License-Identifier: MIT */
/*
 * Provides each heap's first tracer. A small heap has one only while it collects, and mostly borrows the process's
 * spare. So does any heap for which there is no memory.
 */
#ifndef FALLOW_HEAP_COLLECTORS_TRACERS_H
#define FALLOW_HEAP_COLLECTORS_TRACERS_H

#include "heap/heap.h"

/* Before each cycle, and after a collection. */
void tracers_provide(struct fallow_heap *heap);
void tracers_withdraw(struct fallow_heap *heap);

/* A concurrent cycle needs one that lasts. Returns false if there is no memory. */
bool tracers_give_own(struct fallow_heap *heap);

void tracers_drop(struct fallow_heap *heap);

#endif
