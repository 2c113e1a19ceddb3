/* SPDX-License-Identifier: MIT */
/* Allocation for the heap's own kinds of object. */
#ifndef FALLOW_HEAP_MUTATORS_ALLOCATE_H
#define FALLOW_HEAP_MUTATORS_ALLOCATE_H

#include "heap/heap.h"

/* Returns as fallow_allocate_in() does. */
struct fallow_object *allocate_code_object(struct thread *thread, const struct fallow_class *type,
					   size_t length, unsigned int flags);

#endif
