/* SPDX-License-Identifier: MIT */
/* Runs collections. */
#ifndef FALLOW_HEAP_COLLECT_H
#define FALLOW_HEAP_COLLECT_H

#include "heap/sizing.h"

/* Collects a heap that is stopped: at least @kind, and whatever has been requested. */
void collect_stopped(struct fallow_heap *heap, enum fallow_collection kind);

/* Ends the stop around that, and disposes of what died. */
void collect_finish(struct thread *thread);

/* All of it, unless that is forbidden or the heap has by then had more than @collections. */
void collect(struct thread *thread, enum fallow_collection kind, uint64_t collections);

void collect_if_requested(struct thread *thread);

/* Adds a collection to the heap's figures and the process's. */
void collect_count(struct fallow_heap *heap, const struct collection_outcome *outcome);

#endif
