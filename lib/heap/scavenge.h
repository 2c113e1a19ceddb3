/* SPDX-License-Identifier: MIT */
/* Young collections. */
#ifndef FALLOW_HEAP_SCAVENGE_H
#define FALLOW_HEAP_SCAVENGE_H

#include "heap/trace.h"

/* A tract with this many bytes of survivors is better promoted where it is. */
#define SCAVENGE_DENSE (TRACT_SIZE / 4 * 3)

/* Room for a copy of an object in @from; or NULL, and then the rest of @from stays where it is. */
char *scavenge_find_room(struct tracer *tracer, struct tract *from, size_t size);

void scavenge(struct fallow_heap *heap);

#endif
