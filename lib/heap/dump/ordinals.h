/* SPDX-License-Identifier: MIT */
/*
 * Numbers the objects of stopped heaps in the order of their iteration, with no entry for each: an
 * object's number is a count for its 4 KiB and the bits before its own in GC_STARTS.
 */
#ifndef FALLOW_HEAP_DUMP_ORDINALS_H
#define FALLOW_HEAP_DUMP_ORDINALS_H

#include "heap/heap.h"

#define ORDINAL_NONE SIZE_MAX

/* All zeros has no objects. */
struct ordinals {
	struct table places; /* by an address over GC_BLOCK_SIZE */
	size_t count;
};

/* False if there is no memory. */
bool ordinals_add(struct ordinals *ordinals, const struct fallow_object *object);

/* ORDINAL_NONE unless an object that was added starts at @address. */
size_t ordinals_find(const struct ordinals *ordinals, const void *address);

void ordinals_free(struct ordinals *ordinals);

#endif
