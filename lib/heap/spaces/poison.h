/* SPDX-License-Identifier: MIT */
/*
 * For a checker that watches memory: while a heap runs, only the bytes of its objects are allowed. While it is
 * stopped, all of its blocks are.
 */
#ifndef FALLOW_HEAP_SPACES_POISON_H
#define FALLOW_HEAP_SPACES_POISON_H

#include "heap/heap.h"

/* As the heap stops, and before it goes on. */
void poison_lift(const struct fallow_heap *heap);
void poison_apply(const struct fallow_heap *heap);

/* Forbids all of @room but the @object in it. */
void poison_around(struct span room, struct fallow_object *object);

#endif
