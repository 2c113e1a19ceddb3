/* SPDX-License-Identifier: MIT */
/* A heap's roots. Those of a shared heap include those of its local heaps. */
#ifndef FALLOW_HEAP_ROOTS_H
#define FALLOW_HEAP_ROOTS_H

#include "heap/tract.h"
#include "heap/visitor.h"

/* Pins the tracts of pinned objects, and of whatever a scanned stack points into, for this epoch. */
void roots_pin(struct fallow_heap *heap, enum fallow_collection kind);

/* Visits the objects that those were pinned for. Their headers must not have changed since. */
void roots_visit_pinned(struct fallow_heap *heap, enum fallow_collection kind,
			struct fallow_visitor *visitor);

/* Visits the others. A young collection passes over those that cannot refer to young objects. */
void roots_visit(struct fallow_heap *heap, enum fallow_collection kind,
		 struct fallow_visitor *visitor);

/* Likewise without those of any local heap. */
void roots_visit_own(struct fallow_heap *heap, enum fallow_collection kind,
		     struct fallow_visitor *visitor);

#endif
