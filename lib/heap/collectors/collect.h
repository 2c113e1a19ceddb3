/* SPDX-License-Identifier: MIT */
/* Runs collections: stops the heap, and takes their cycles to the end. */
#ifndef FALLOW_HEAP_COLLECTORS_COLLECT_H
#define FALLOW_HEAP_COLLECTORS_COLLECT_H

#include "heap/heap.h"

/* Begins a cycle in a heap that is stopped; and does what remains once it has been advanced to its end. */
void collect_begin_cycle(struct fallow_heap *heap, enum fallow_collection kind);
void collect_end_cycle(struct fallow_heap *heap);

/* Stops, collects at least @kind and resumes; unless that is forbidden, or the heap has by then had more than @collections. */
void collect(struct thread *thread, enum fallow_collection kind, uint64_t collections);
void collect_if_requested(struct thread *thread);

/*
 * The same for an allocation that has been refused. Returns whether
 * the heap is thrashing: this was one of a run of old collections that have made next to no room.
 */
bool collect_for_room(struct thread *thread, enum fallow_collection kind);

/* The last resort, in a heap that is stopped: a full collection. Returns as collect_for_room() does. */
bool collect_fully_for_room(struct fallow_heap *heap);

/* A collection of at least @kind, in a pause that the caller has begun. */
void collect_while_stopped(struct fallow_heap *heap, enum fallow_collection kind);

/* Ends the stop around either, and disposes of what died. */
void collect_finish(struct thread *thread);

#endif
