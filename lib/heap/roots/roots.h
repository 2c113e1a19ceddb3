/* SPDX-License-Identifier: MIT */
/* A heap's roots. Those of a shared heap include those of its local heaps. */
#ifndef FALLOW_HEAP_ROOTS_ROOTS_H
#define FALLOW_HEAP_ROOTS_ROOTS_H

#include "heap/heap.h"
#include "heap/objects/visitor.h"

/* How much of @referrer's references a collection of @heap must visit. */
static inline enum ref_extent roots_extent(const struct fallow_heap *heap,
					   const struct fallow_heap *referrer,
					   enum fallow_collection kind)
{
	if (kind != FALLOW_COLLECT_YOUNG)
		return REF_EXTENT_ALL;
	return referrer == heap ? REF_EXTENT_WRITTEN : REF_EXTENT_WRITTEN_FOR_SHARED;
}

/* Visits the roots that are not pinned. A young collection passes over those that cannot refer to young objects. */
void roots_visit(struct fallow_heap *heap, enum fallow_collection kind,
		 struct fallow_visitor *visitor);

/* Likewise without those of any local heap. */
void roots_visit_own(struct fallow_heap *heap, enum fallow_collection kind,
		     struct fallow_visitor *visitor);

/*
 * A concurrent cycle visits the references and the resting contexts once, in as many pauses as that takes, since
 * young collections shade the ones that change. This visits some more, and returns whether it is done by @deadline.
 */
void roots_begin_marking(struct roots *roots);
bool roots_visit_unchanged(struct fallow_heap *heap, struct fallow_visitor *visitor,
			   uint64_t deadline);

/* Visits all other roots, just after a young collection. */
void roots_visit_changing(struct fallow_heap *heap, struct fallow_visitor *visitor);

/* Takes one more segment of weak references out of REF_EXTENT_DOUBTFUL, if it can. Returns whether all are seen. */
bool roots_find_doubtful(struct fallow_heap *heap);

/* As a cycle ends: no context that is at rest refers to a young object of @heap's. */
void roots_forget_young(struct fallow_heap *heap);

#endif
