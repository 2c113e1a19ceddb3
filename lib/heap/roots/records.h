/* SPDX-License-Identifier: MIT */
/* Records of single objects, which end when those die: finalizers, natives, watches, samples and classes. */
#ifndef FALLOW_HEAP_ROOTS_RECORDS_H
#define FALLOW_HEAP_ROOTS_RECORDS_H

#include "heap/heap.h"
#include "heap/objects/visitor.h"

/* Counts memory outside @heap that one of its objects owns, and that has changed in size. */
void records_charge(struct thread *thread, struct fallow_heap *heap, size_t before, size_t after);

void records_add_sample(struct fallow_heap *heap, struct fallow_object *object,
			struct sample sample);

/* For a concurrent cycle. The second looks at up to @budget more records, and returns whether it has seen all. */
void records_begin_marking(struct records *records);
bool records_find_doubtful(struct fallow_heap *heap, size_t budget);
void records_abandon_marking(struct fallow_heap *heap);

/*
 * Once marking is complete and weak references have been cleared, no thread can reach a white object. So its finalizer
 * may be found, and the object marked, over several pauses. The second takes up to @budget more steps of that, and
 * returns whether it is done. The finalizers fall due together, in the last pause.
 */
void records_begin_revival(struct records *records);
bool records_revive(struct fallow_visitor *visitor, size_t budget);

/* Queues the finalizers of objects that have not been reached, and visits those. Returns whether there were any. */
bool records_queue_finalizers(struct fallow_visitor *visitor, enum fallow_collection kind);

/* Ends the other records of dead objects, but sets natives and classes aside until the pause is over. */
void records_sweep(struct fallow_heap *heap, enum fallow_collection kind);

struct dead_records records_take_dead(struct fallow_heap *heap);

/* After the pause: runs the natives' deleters, and then frees the classes. */
void records_dispose(struct dead_records dead);

/* Visits the objects whose finalizers are queued, which are roots; or those of all other records, which are not. */
void records_visit_due(struct fallow_heap *heap, struct fallow_visitor *visitor);
void records_visit_waiting(struct fallow_heap *heap, struct fallow_visitor *visitor);

/* Disposes of everything, as if every object had died, but runs no finalizer. */
void records_destroy(struct fallow_heap *heap);

#endif
