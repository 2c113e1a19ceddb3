/* SPDX-License-Identifier: MIT */
/* The shared heap's dealings with its local heaps, and with fork. */
#ifndef FALLOW_HEAP_SHARED_H
#define FALLOW_HEAP_SHARED_H

#include "heap/trace.h"

/* Makes a new heap the shared one of a world, or a local one in a world, as its options say. */
int shared_join(struct fallow_heap *heap, struct fallow_error *error);
void shared_leave(struct fallow_heap *heap);

/* Remembers that @holder, in a local heap, may refer to a shared object. Markers may race here. */
static inline void shared_note_holder(const struct fallow_object *holder)
{
	if (holder && !relaxed_load(&tract_of(holder)->refers_to_shared))
		relaxed_store(&tract_of(holder)->refers_to_shared, true);
}

/* Notes @holder if @target, which may be NULL, is shared. */
static inline void shared_note_edge(const struct fallow_object *holder,
				    const struct fallow_object *target)
{
	if (target && *atlas_fate(target) == TRACT_SHARED)
		shared_note_holder(holder);
}

/* Visits those objects in the local heaps of @heap, which have no young ones; and calls @between. */
void shared_visit_holders(struct fallow_heap *heap, struct fallow_visitor *visitor,
			  void (*between)(struct fallow_visitor *visitor));

#endif
