/* SPDX-License-Identifier: MIT */
/* Finds the objects in a block, while no thread has a buffer in it. */
#ifndef FALLOW_HEAP_SPACES_WALK_H
#define FALLOW_HEAP_SPACES_WALK_H

#include "heap/heap.h"

struct walk {
	const struct gc_block *block;
	enum gc_bitmap bitmap;
	char *at;
	char *row_end;
	const char *young_end;
	bool row_is_young;
};

/*
 * Only the objects that @bitmap covers. This may be used in the middle of a collection. It first frees any that a
 * concurrent cycle has found dead.
 */
struct walk walk_bitmap(struct gc_block *block, enum gc_bitmap bitmap);

/* Old and young objects, while none has been moved. */
struct walk walk_all(struct gc_block *block);

/* Goes on to where the next object should be, without reading it. False at the end of the block. */
bool walk_reach_object(struct walk *walk);

COLD _Noreturn void walk_report_header(const struct fallow_object *object);

/* The caller may move the object that this returns. NULL at the end. */
struct fallow_object *walk_next(struct walk *walk);

#define walk_for_each(object, start)                                                               \
	for (struct walk object##_walk = (start); object##_walk.block; object##_walk.block = NULL) \
		for (struct fallow_object * (object); ((object) = walk_next(&object##_walk));)

/* Records where a block's objects start, unless that has been done in this epoch of its heap. */
void walk_index(struct gc_block *block);
bool walk_is_indexed(const struct gc_block *block);

/* Returns the memory that those records take. */
void walk_drop_indexes(struct fallow_heap *heap);

/* The last object that started at or before @address when @block was indexed, or NULL. It reads no object. */
struct fallow_object *walk_find_start(const struct gc_block *block, char *address);

/* The object around @address in an indexed block, or NULL. */
struct fallow_object *walk_find(const struct gc_block *block, char *address);

/* Every object of a stopped heap, its snapshots last. Returns false as soon as @visit has. */
bool walk_heap(const struct fallow_heap *heap, bool (*visit)(void *object, void *data), void *data);

#endif
