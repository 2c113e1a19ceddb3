/* SPDX-License-Identifier: MIT */
/* The roots whose objects must not move: pins, and whatever a scanned stack or a conservative range points into. */
#ifndef FALLOW_HEAP_ROOTS_PINNED_H
#define FALLOW_HEAP_ROOTS_PINNED_H

#include "heap/heap.h"
#include "heap/objects/visitor.h"

/* Pins the blocks of those objects for this epoch. */
void pinned_find(struct fallow_heap *heap, enum fallow_collection kind);

/* Visits the objects that those blocks were pinned for. Their headers must not have changed since. */
void pinned_visit(struct fallow_heap *heap, enum fallow_collection kind,
		  struct fallow_visitor *visitor);

#endif
