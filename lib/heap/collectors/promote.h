/* SPDX-License-Identifier: MIT */
/*
 * Where a young collection puts its survivors. It copies those of sparse blocks into the old space's holes, and
 * leaves those of dense or pinned blocks where they are. So it needs no room in reserve.
 */
#ifndef FALLOW_HEAP_COLLECTORS_PROMOTE_H
#define FALLOW_HEAP_COLLECTORS_PROMOTE_H

#include "heap/collectors/tracer.h"

/* A block with this many bytes of survivors is better promoted where it is. */
#define PROMOTE_DENSE (GC_BLOCK_SIZE / 4 * 3)

/* Room for a copy of an object in @from; or NULL, and then the rest of @from stays where it is. */
char *promote_find_room(struct tracer *tracer, struct gc_block *from, uintptr_t header,
			size_t size);

/* Gives back the room that the tracer has taken and not used. */
void promote_give_back(struct tracer *tracer);

#endif
