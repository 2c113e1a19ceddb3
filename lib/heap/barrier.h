/* SPDX-License-Identifier: MIT */
/* The remembered set: which old objects may refer to young ones. */
#ifndef FALLOW_HEAP_BARRIER_H
#define FALLOW_HEAP_BARRIER_H

#include "heap/marks.h"
#include "heap/tract.h"

/* Whether @object, between collections, is one that the next young collection may free or move. */
static ALWAYS_INLINE bool barrier_is_young(const struct fallow_object *object)
{
	const enum tract_fate fate = object ? *atlas_fate(object) : TRACT_EXEMPT;

	return fate == TRACT_COPY || (fate == TRACT_MARK && !marks_test(object));
}

/* Has the next young collection scan all of @object, which needs no watching until then. */
void barrier_remember(struct fallow_heap *heap, struct fallow_object *object);

#endif
