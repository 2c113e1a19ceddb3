/* SPDX-License-Identifier: MIT */
/* Checks a heap's objects, slots and accounts. */
#ifndef FALLOW_HEAP_VERIFY_H
#define FALLOW_HEAP_VERIFY_H

#include "heap/heap.h"

/* The heap is stopped. Aborts at the first fault. */
void verify_heap(struct fallow_heap *heap);

/* Whether the read-only objects that are not yet sealed refer only to immortal ones. */
int verify_read_only(struct fallow_heap *heap, struct fallow_error *error);

#endif
