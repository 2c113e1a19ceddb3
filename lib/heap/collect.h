/* SPDX-License-Identifier: MIT */
/* Runs collections. */
#ifndef FALLOW_HEAP_COLLECT_H
#define FALLOW_HEAP_COLLECT_H

#include "heap/heap.h"

/* Does at least @kind, and whatever has been requested, unless the thread has forbidden it. */
void collect(struct thread *thread, enum fallow_collection kind);

#endif
