/* SPDX-License-Identifier: MIT */
/* A heap and its attached threads: the state that the other files here share. */
#ifndef FALLOW_HEAP_HEAP_H
#define FALLOW_HEAP_HEAP_H

#include <fallow/weak.h>

#include "base/data/table.h"
#include "base/data/vector.h"
#include "base/kernel/cgroup.h"
#include "base/threads/lock.h"
#include "heap/atlas.h"
#include "profile/sampler.h"
#include "refs/globals.h"
#include "refs/locals.h"
#include "uffd/tracker.h"

#define HEAP_SPACE_COUNT (FALLOW_SPACE_READ_ONLY + 1)
#define HEAP_COLLECTION_KINDS (FALLOW_COLLECT_FULL + 1)

/* About what a core's caches hold. */
#define HEAP_SPARES_MAX (8 * MIB / TRACT_SIZE)

/* What a heap's threads poll for. */
enum heap_request {
	REQUEST_KINDS = (1 << HEAP_COLLECTION_KINDS) - 1, /* a bit for each kind of collection */
	REQUEST_STOP = 1 << HEAP_COLLECTION_KINDS,
	REQUEST_SHARED = REQUEST_STOP << 1,  /* a collection of its shared heap */
	REQUEST_DISPOSE = REQUEST_STOP << 2, /* of what died in it during one */
};

/* Hands out the holes of one tract after another, in order. */
struct sweeper {
	struct tract *tract;
	struct span hole; /* what is left of the current one */
	bool zeroed;
};

struct heap_space {
	size_t limit;
	size_t committed;
	size_t huge_committed; /* asked of this space, and so under its limit too */
	size_t used;
	uint64_t allocated;
	struct sweeper small;
	struct sweeper medium; /* so that small holes are not passed over for a larger object */
	struct tract *sparse;  /* queues of tracts whose holes have yet to be swept */
	struct tract *holed;
};

/* See sizing.c. */
struct sizing {
	size_t limit;
	size_t overshoot;
	size_t committed_at_overshoot; /* SIZE_MAX if it was for more than the overshoot */
	struct region *reserve;
	size_t nursery;
	size_t spent;	 /* of the nursery */
	size_t stranded; /* in holes that were no use, when the heap last had to collect for room */
	size_t old_threshold;
	size_t old_after_last;
	size_t cgroup_checked_to;
	unsigned int calm_collections;
	bool old_is_due;
	bool survivors_are_dense;
	uint64_t old_ended_at;
	uint64_t ended_at;
	uint64_t tracking_cost; /* in nanoseconds, between the last two collections */
	uint64_t last_pause[HEAP_COLLECTION_KINDS];
	uint64_t allocated_at_last[HEAP_COLLECTION_KINDS];
	struct cgroup cgroup;
};

/* Records about objects, in lists by whether their objects may be young. */
struct record_lists {
	struct record *young;
	struct record *old;
	struct record *due; /* finalizers to run, or natives to delete */
};

struct fallow_heap {
	/* What threads poll has a cache line in which nothing else changes. */
	_Alignas(CACHE_LINE) _Atomic unsigned int requests;
	int home_node;
	struct fallow_heap_options options;
	struct tagging tagging;
	uintptr_t watch; /* HEADER_WATCHED if the heap relies on the write barrier, or 0 */
	struct world *world;
	struct fallow_heap *next_local; /* from a shared heap, through all that may refer to it */
	struct listener *listeners;
	bool hears_allocations;
	bool has_barrier_free_user; /* among its local heaps, now or before */
	_Atomic bool is_taken;
	struct list threads;
	bool is_busy; /* collecting or iterating, so that a callback must not allocate */
	uint32_t epoch;
	uint64_t next_salt;
	uintptr_t serial; /* of references, while no thread is attached */

	/* In a shared heap that is not stopped, this guards the rest. */
	struct lock lock;
	struct heap_space spaces[HEAP_SPACE_COUNT];
	struct list tracts;
	struct tract *nursery;
	struct region *spares[HEAP_SPARES_MAX]; /* see spares.h */
	size_t spare_count;
	size_t committed;
	size_t native_bytes;
	struct sizing sizing;
	struct fallow_heap_stats totals;

	/* Old objects, and slots of large old arrays, that may refer to young objects. */
	struct vector remembered;
	struct vector remembered_slots;
	bool has_forgotten; /* one could not be added, so the next collection must not be young */

	/* See dirty.c. */
	struct tracker tracker;
	struct vector written;	/* the start and size of each run of pages */
	bool reuses_dead_pages; /* of any huge object, and clears them itself */
	bool cannot_track;
	unsigned int tracking_rest;	 /* collections until it is tried again */
	unsigned int last_tracking_rest; /* less the collections that have gone well since */

	struct list contexts;
	struct ref_globals globals;
	struct ref_globals weak_globals;
	struct table root_ranges; /* from the first slot to their count */
	struct table pins;	  /* from an object to its count */
	struct record_lists finalizers;
	struct record_lists natives;
	struct record_lists watched;
	struct record_lists sampled;
	struct heap_code *_Atomic code;
	struct restored *restored;
	struct class *classes; /* that are objects here */
	struct class *dead_classes;
	struct tracer *tracer;
};

#define CONTEXT_SAVED_WORDS 32

struct fallow_context {
	struct list link;
	struct fallow_heap *heap;
	struct ref_stack handles; /* while a thread is in it, the top is in the thread */
	struct ref_locals locals;
	bool is_current;
	bool has_run; /* since the last collection */
	struct span stack;
	char *stack_pointer; /* and the registers, as of when its thread last stopped in it */
	uintptr_t registers[CONTEXT_SAVED_WORDS];
};

struct thread {
	_Alignas(CACHE_LINE) struct fallow_thread public;
	struct fallow_heap *heap;
	struct fallow_context *context;
	struct span buffers[HEAP_SPACE_COUNT]; /* zeros; the inline one's start is public.cursor */
	const struct class *allocating;	       /* while an allocation collects */
	const char *reporting; /* the frame that last called the out-of-memory callback */
	size_t buffer_size;    /* in the shared heap */
	struct runner *runner;
	struct list link;	  /* among its heap's */
	struct thread *next_here; /* among its system thread's */
	bool is_blocking;
	unsigned int without_safepoints;
	unsigned int forbidding;
	size_t until_stress;
	struct sampler sampler;
	bool has_sample; /* the object that it has just been given room for */
	struct fallow_context own_context;
	struct fallow_error error;
};

static inline struct thread *thread_of(struct fallow_thread *thread)
{
	return container_of(thread, struct thread, public);
}

static inline void heap_lock(struct fallow_heap *heap)
{
	if (heap->options.is_shared)
		lock_acquire(&heap->lock);
}

static inline void heap_unlock(struct fallow_heap *heap)
{
	if (heap->options.is_shared)
		lock_release(&heap->lock);
}

static inline bool heap_has_young_collections(const struct fallow_heap *heap)
{
	return heap->watch || (heap->tracker.is_open && !heap->tracking_rest);
}

static inline uint64_t heap_collections(const struct fallow_heap *heap)
{
	return heap->totals.young_collections + heap->totals.old_collections +
	       heap->totals.full_collections;
}

/* @heap and then, if it is shared, its local heaps: all that may refer to it. */
#define heap_for_each_user(user, heap)                \
	for (struct fallow_heap *user = (heap); user; \
	     (user) = (heap)->options.is_shared ? (user)->next_local : NULL)

static inline uint64_t heap_allocated_bytes(const struct fallow_heap *heap)
{
	uint64_t allocated = 0;

	for (enum fallow_space space = 0; space < HEAP_SPACE_COUNT; space++)
		allocated += heap->spaces[space].allocated;
	return allocated;
}

/* The body may release the tract. */
#define heap_for_each_tract(tract, heap)                                                   \
	for (struct tract *tract = heap_tract_after(heap, &(heap)->tracts), *tract##_next; \
	     (tract) && (tract##_next = heap_tract_after(heap, &(tract)->link), true);     \
	     (tract) = tract##_next)

static inline struct tract *heap_tract_after(const struct fallow_heap *heap,
					     const struct list *link)
{
	return link->next == &heap->tracts ? NULL : container_of(link->next, struct tract, link);
}

/* The tract of an object that the embedder passed to @function. Aborts if @thread may not use it. */
struct tract *tract_of_argument(const struct thread *thread, const void *object,
				const char *function);

#endif
