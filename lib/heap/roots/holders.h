/* SPDX-License-Identifier: MIT */
/*
 * Holders: the objects of local heaps that refer to their shared heap, and so are among its roots.
 *
 * Every block that has an old holder is flagged, by the local collection that traces it. If the shared object is
 * young, that collection also lists the holder. Holders that the local heap has yet to trace are in its
 * nursery or its remembered set.
 */
#ifndef FALLOW_HEAP_ROOTS_HOLDERS_H
#define FALLOW_HEAP_ROOTS_HOLDERS_H

#include "heap/heap.h"
#include "heap/objects/visitor.h"

/* Called after each holder that has been visited, so that the visitor can work off what it has found. */
typedef void holders_between(struct fallow_visitor *visitor);

/* Lists an old @holder of a young shared object: in one slot, or in any if that is NULL. */
void holders_add(struct fallow_heap *local, struct remembered_slot holder);

/* Whether a shared young collection would find @holder among the old ones. */
bool holders_has(const struct fallow_heap *local, struct remembered_slot holder);

/* Drops the list, before an old collection of @local frees or moves what is on it. */
void holders_drop_list(struct fallow_heap *local);

/* Visits all holders in @heap's local heaps; once each, if those have just been collected. @between may be NULL. */
void holders_visit_all(struct fallow_heap *heap, struct fallow_visitor *visitor,
		       holders_between *between);

/* Visits at least those that refer to young objects, and collects no local heap to find them. */
void holders_visit_young(struct fallow_heap *heap, struct fallow_visitor *visitor,
			 holders_between *between);

/* As a cycle of @heap ends, and leaves no young object. */
void holders_forget_young(struct fallow_heap *heap);

#endif
