/* SPDX-License-Identifier: MIT */
/* A heap: the state of each folder here, and of the collector core beneath them. */
#ifndef FALLOW_HEAP_HEAP_H
#define FALLOW_HEAP_HEAP_H

#include "heap/collectors/state.h"
#include "heap/kind.h"
#include "heap/mutators/state.h"
#include "heap/roots/state.h"
#include "heap/spaces/state.h"

struct fallow_heap {
	/* It begins with what threads poll, in a cache line in which nothing changes often. */
	_Alignas(CACHE_LINE) struct mutators mutators;
	struct heap_kind kind;
	struct tagging tagging;
	struct fallow_heap_options options;
	struct listeners listeners;

	/* In a heap with many threads that is not stopped, this guards the rest. */
	_Alignas(CACHE_LINE) struct lock lock;
	struct gc_blocks blocks;
	struct gc_pacer pacer;
	struct spaces spaces;
	struct roots roots;
	struct records records;
	struct collectors collectors;
};

static inline struct fallow_heap *heap_of_block(const struct gc_block *block)
{
	return container_of(block->owner, struct fallow_heap, blocks);
}

static inline struct fallow_heap *heap_of_cycle(const struct gc_cycle *cycle)
{
	return container_of(cycle, struct fallow_heap, collectors.cycle);
}

static inline void heap_lock(struct fallow_heap *heap)
{
	if (heap->kind.has_many_threads)
		lock_acquire(&heap->lock);
}

static inline void heap_unlock(struct fallow_heap *heap)
{
	if (heap->kind.has_many_threads)
		lock_release(&heap->lock);
}

#define heap_assert_stopped(heap) ASSERT((heap)->mutators.is_busy)

/* The caller has the heap to itself: by its lock, by stopping it, or as its only thread. */
#define heap_assert_owned(heap)                                              \
	ASSERT(!(heap)->kind.has_many_threads || (heap)->mutators.is_busy || \
	       critical_holds_all_locks || lock_is_mine(&(heap)->lock) ||    \
	       list_is_empty(&(heap)->mutators.threads))

/* A runtime that has no barriers for its local heaps has none for their shared one either. */
static inline bool heap_has_barriers(const struct fallow_heap *heap)
{
	return heap->kind.barrier_flag && !heap->mutators.has_barrier_free_local;
}

static inline bool heap_has_young_collections(const struct fallow_heap *heap)
{
	return heap_has_barriers(heap) ||
	       (heap->roots.written.tracker.is_open && !heap->roots.written.rest);
}

/* The heaps that may refer to @heap: itself, and then its local heaps. */
#define heap_for_each_referrer(referrer, heap)                                      \
	for (struct fallow_heap *referrer = (heap); referrer;                       \
	     (referrer) = (referrer) == (heap) ? (referrer)->mutators.first_local : \
						 (referrer)->mutators.next_local)

#define heap_for_each_thread(each, heap) \
	list_for_each(each, &(heap)->mutators.threads, struct thread, link)

#define heap_for_each_context(each, heap) \
	list_for_each(each, &(heap)->roots.contexts, struct fallow_context, link)

#define heap_for_each_local(local, heap)                                      \
	for (struct fallow_heap *local = (heap)->mutators.first_local; local; \
	     (local) = (local)->mutators.next_local)

/* Whether it is local and has never filled a nursery. It would rather take a fault than keep a page that it is not using. */
static inline bool heap_is_small(const struct fallow_heap *heap)
{
	return !heap->kind.has_many_threads && !heap->spaces.has_grown;
}

#endif
