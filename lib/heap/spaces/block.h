/* SPDX-License-Identifier: MIT */
/* The life of a heap's block: it is taken for a space, swept after collections, and given back. */
#ifndef FALLOW_HEAP_SPACES_BLOCK_H
#define FALLOW_HEAP_SPACES_BLOCK_H

#include "gc/bitmap.h"
#include "heap/heap.h"
#include "heap/spaces/cohort.h"

/* The space that a block counts towards. */
static inline enum fallow_space block_account(const struct gc_block *block)
{
	return block->is_in_huge_space ? FALLOW_SPACE_HUGE : block->space;
}

static inline bool block_is_ordinary_young(const struct gc_block *block)
{
	return block->space == FALLOW_SPACE_YOUNG && !block->is_huge;
}

/* Whether @object, which may be NULL, is one that the next young collection may free or move. */
static ALWAYS_INLINE bool block_holds_young(const struct fallow_object *object)
{
	const enum gc_generation generation =
		object ? __atomic_load_n(gc_generation_of(object), __ATOMIC_RELAXED) : GC_OLD;

	return generation == GC_YOUNG ||
	       (generation == GC_MIXED && !gc_bitmap_test(GC_ALLOCATED, object));
}

/* Where @object is now, or NULL if the collection under way has not reached and scanned it. */
struct fallow_object *block_survivor(const struct fallow_heap *heap, struct fallow_object *object);

/* Remembers that @holder, in a local heap, may refer to a shared object. Markers may race here. */
static inline void block_flag_holder(const struct fallow_object *holder)
{
	if (holder && !relaxed_load(&gc_block_of(holder)->refers_to_shared))
		relaxed_store(&gc_block_of(holder)->refers_to_shared, true);
}

/* Does so if @target, which may be NULL, is shared. */
static inline void block_flag_edge(const struct fallow_object *holder,
				   const struct fallow_object *target)
{
	if (target && *gc_is_shared_of(target))
		block_flag_holder(holder);
}

/* The block around @address, in @heap or its shared heap; or NULL. */
struct gc_block *block_find_visible(const struct fallow_heap *heap, uintptr_t address);

/* The block of an object that the embedder passed to @function. Aborts if @thread may not use it. */
struct gc_block *block_of_argument(struct fallow_thread *thread, const void *object,
				   const char *function);

/* An empty block for objects of @space: for a huge one of @size, or an ordinary block if that is 0. */
struct gc_block *block_acquire(struct fallow_heap *heap, enum fallow_space space, size_t size,
			       enum urgency urgency);

/* Adds a block to the nursery, as one of this @generation. */
void block_enter_nursery(struct gc_block *block, enum gc_generation generation);

/* Whether young and old objects belong on the same nodes, and so may share a block. */
bool block_may_be_promoted(const struct fallow_heap *heap);

/* Ends a block's part in a collection: releases it, or promotes it and queues its holes. Returns its live bytes. */
size_t block_sweep(struct gc_block *block);

/* Brings the accounts up to date with the bits of a block that is not huge. */
void block_recount(struct gc_block *block);

/* Does as block_sweep() after a concurrent cycle has marked, for a block that was there by then. */
size_t block_sweep_concurrent(struct gc_block *block);

/* Whether it waits for that sweep with a dead huge object, whose class may have been freed. */
bool block_is_dead_huge(const struct gc_block *block);

/* Frees any objects of a block that such a cycle has found dead, and yet to sweep. False for a dead huge block. */
bool block_drop_dead(struct gc_block *block);

/* Where heaps are many, a small one takes fresh pages. Where they are few, it saves faults by taking dirty ones. */
extern _Atomic size_t block_heap_count;
bool block_heaps_are_many(void);

/* Frees the heap's spare regions; or those and all its blocks. */
void block_drop_spares(struct fallow_heap *heap);
void block_release_all(struct fallow_heap *heap);

#endif
