/* SPDX-License-Identifier: MIT */
/* A heap's roots. Those of a shared heap include those of its local heaps. */
#ifndef FALLOW_HEAP_ROOTS_ROOTS_H
#define FALLOW_HEAP_ROOTS_ROOTS_H

#include "heap/heap.h"
#include "heap/objects/visitor.h"

/* Pins the blocks of pinned objects, and of whatever a scanned stack points into, for this epoch. */
void roots_pin(struct fallow_heap *heap, enum fallow_collection kind);

/* Visits the objects that those blocks were pinned for. Their headers must not have changed since. */
void roots_visit_pinned(struct fallow_heap *heap, enum fallow_collection kind,
			struct fallow_visitor *visitor);

/* Visits the other roots. A young collection passes over those that cannot refer to young objects. */
void roots_visit(struct fallow_heap *heap, enum fallow_collection kind,
		 struct fallow_visitor *visitor);

/* Likewise without those of any local heap. */
void roots_visit_own(struct fallow_heap *heap, enum fallow_collection kind,
		     struct fallow_visitor *visitor);

/* Visits the objects of @heap's local heaps that may refer to it, and calls @between after each. None is young. */
void roots_visit_holders(struct fallow_heap *heap, struct fallow_visitor *visitor,
			 void (*between)(struct fallow_visitor *visitor));

#endif
