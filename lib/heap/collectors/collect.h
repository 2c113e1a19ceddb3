/* SPDX-License-Identifier: MIT */
/* Runs collections: chooses their kinds, takes their cycles to the end, and tells the pacer. */
#ifndef FALLOW_HEAP_COLLECTORS_COLLECT_H
#define FALLOW_HEAP_COLLECTORS_COLLECT_H

#include "heap/heap.h"

/* For an allocation of @size that has been refused. */
enum fallow_collection collect_choose_for(struct fallow_heap *heap, size_t size);

/* Begins a cycle in a heap that is stopped; and does what remains once it has been advanced to its end. */
void collect_begin_cycle(struct fallow_heap *heap, enum fallow_collection kind);
void collect_end_cycle(struct fallow_heap *heap);

/* Collects a heap that is stopped: at least @kind, and whatever has been requested. */
void collect_stopped(struct fallow_heap *heap, enum fallow_collection kind);

/* Ends the stop around that, and disposes of what died. */
void collect_finish(struct thread *thread);

/* Stops, collects and finishes; unless that is forbidden, or the heap has by then had more than @collections. */
void collect(struct thread *thread, enum fallow_collection kind, uint64_t collections);
void collect_if_requested(struct thread *thread);

#endif
