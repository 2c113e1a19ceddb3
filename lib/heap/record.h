/* SPDX-License-Identifier: MIT */
/* What is kept about single objects until they die: finalizers, natives, watches, samples and classes. */
#ifndef FALLOW_HEAP_RECORD_H
#define FALLOW_HEAP_RECORD_H

#include "heap/trace.h"

/* Counts memory outside @heap that one of its objects owns, and that has changed in size. */
void records_charge(struct thread *thread, struct fallow_heap *heap, size_t before, size_t after);

void records_add_sample(struct fallow_heap *heap, struct fallow_object *object,
			struct sample sample);

/* Queues the finalizers of unreached objects, and reaches those. Returns whether there were any. */
bool records_queue_finalizers(struct tracer *tracer, enum fallow_collection kind);

/* Sets aside the natives and classes of objects that are dead for good, and frees their code. */
void records_bury(struct fallow_heap *heap, enum fallow_collection kind);

/* What has been set aside. */
struct remains {
	struct record *natives;
	struct class *classes;
};

struct remains records_take_remains(struct fallow_heap *heap);

/* After the pause: runs the deleters, and then frees the classes. */
void records_dispose(struct remains remains);

/* The objects whose finalizers are queued, which are roots. */
void records_visit_due(struct fallow_heap *heap, struct fallow_visitor *visitor);

/* The objects of all other records, which are not. */
void records_visit_waiting(struct fallow_heap *heap, struct fallow_visitor *visitor);

/* Disposes of everything, as if every object had died, and drops the finalizers. */
void records_destroy(struct fallow_heap *heap);

#endif
