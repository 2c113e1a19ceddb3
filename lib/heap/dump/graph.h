/* SPDX-License-Identifier: MIT */
/* Heap dumps. */
#ifndef FALLOW_HEAP_DUMP_GRAPH_H
#define FALLOW_HEAP_DUMP_GRAPH_H

#include "heap/heap.h"

/* Dumps a heap that has run out of memory, if FALLOW_HEAP_DUMP asks for that. @thread is at a safepoint. */
void graph_dump_at_exhaustion(struct thread *thread);

#endif
