/* SPDX-License-Identifier: MIT */
/* Finds the objects in a tract, while no thread has a buffer in it. */
#ifndef FALLOW_HEAP_WALK_H
#define FALLOW_HEAP_WALK_H

#include "heap/tract.h"

struct walk {
	const struct tract *tract;
	char *at;
	char *row_end;
	const char *young_end;
	bool row_is_young;
};

/* Marked objects only. It may be used in the middle of a collection. */
struct walk walk_marked(const struct tract *tract);

/* Young objects too, between collections. */
struct walk walk_all(const struct tract *tract);

/* The caller may move the object that this returns. NULL at the end. */
struct fallow_object *walk_next(struct walk *walk);

#define walk_for_each(object, walk) \
	for (struct fallow_object * (object); ((object) = walk_next(&(walk)));)

/* Records where a tract's objects start, unless that has been done in this epoch of its heap. */
void walk_index(struct tract *tract);

/* The object around @address in an indexed tract, or NULL. */
struct fallow_object *walk_find(const struct tract *tract, char *address);

/* Every object of a stopped heap, its snapshots last. Returns false as soon as @visit has. */
bool walk_heap(const struct fallow_heap *heap, bool (*visit)(void *object, void *data), void *data);

#endif
