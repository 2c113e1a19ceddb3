/* SPDX-License-Identifier: MIT */
/* Evacuates sparse tracts after an old collection has marked and settled them. */
#ifndef FALLOW_HEAP_COMPACT_H
#define FALLOW_HEAP_COMPACT_H

#include "heap/tract.h"

void compact(struct fallow_heap *heap, enum fallow_collection kind, size_t threads);

#endif
