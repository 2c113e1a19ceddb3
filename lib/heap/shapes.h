/* SPDX-License-Identifier: MIT */
/* The verifier's first step, which trusts no header: do the objects of each block follow one another? */
#ifndef FALLOW_HEAP_SHAPES_H
#define FALLOW_HEAP_SHAPES_H

#include "heap/heap.h"

/* Aborts if not, and names the object that is likely to be to blame. */
void shapes_check(const struct fallow_heap *heap);

/* For a @target that an indexed @block lacks: aborts if it looks like an object that an array's length has hidden. */
void shapes_check_before(const struct gc_block *block, const struct fallow_object *target);

#endif
