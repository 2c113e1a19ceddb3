/* SPDX-License-Identifier: MIT */
/* A heap's attached threads, and the contexts that they run in. */
#ifndef FALLOW_HEAP_MUTATORS_STATE_H
#define FALLOW_HEAP_MUTATORS_STATE_H

#include <fallow/weak.h>

#include "gc/pacer.h"
#include "gc/world.h"
#include "heap/roots/remembered.h"
#include "heap/spaces/state.h"
#include "profile/sampler.h"
#include "refs/locals.h"

/* What a heap's threads poll for. */
enum heap_request {
	REQUEST_KINDS = (1 << GC_COLLECTION_KINDS) - 1, /* a bit for each kind of collection */
	REQUEST_STOP = 1 << GC_COLLECTION_KINDS,
	REQUEST_SHARED = REQUEST_STOP << 1,  /* a collection of its shared heap */
	REQUEST_DISPOSE = REQUEST_STOP << 2, /* of what died in it during such a collection */
	REQUEST_HANDSHAKE = REQUEST_STOP << 3,
};

/* The handshake under way in a heap, or in a shared heap and its local ones. See handshake.c. */
struct handshake {
	_Atomic unsigned int turn;
	_Atomic unsigned int thread_list; /* guards that of a heap that is in no world */
	_Atomic unsigned int events;
	_Atomic unsigned int owing; /* threads */
	_Atomic bool has_lost_one;
	void (*function)(struct fallow_thread *target, void *data);
	void *data;
};

/* A thread's part in those. */
struct handshakee {
	_Atomic unsigned int state;
	_Atomic unsigned int owes;
	bool is_asking; /* and is in a blocking call only for that */
};

struct mutators {
	_Atomic unsigned int requests;
	_Atomic bool is_taken;	     /* a local heap has its thread */
	bool has_barrier_free_local; /* now or before */
	struct world *world;	     /* of a shared heap and its local heaps; or NULL */
	struct fallow_heap *first_local;
	struct fallow_heap *next_local;
	struct list threads;
	_Atomic size_t thread_count;
	uintptr_t serial;	 /* of references, while no thread is attached */
	uint64_t pause_began_at; /* when the collection under way asked the threads to stop */
	bool is_busy;		 /* it is stopped, and a callback must not allocate */
	struct handshake handshake;
};

/* Those that have asked to hear of the heap's events. They change only while it is stopped. */
struct listeners {
	struct listener *first;
	size_t of_allocations; /* how many of them hear of those */
	size_t of_moves;
};

/* The threads that are attached to a shared heap, or to any of its local heaps. */
struct world {
	struct gc_world gc;
	struct fallow_heap *shared;
	struct list link;  /* among all worlds */
	bool is_abandoned; /* this is the child of a fork that could not stop it */
};

/* A system thread's part in one world, which all its attachments there have in common. */
struct mutator {
	struct gc_mutator gc;
	unsigned int attachments;
	unsigned int unparkable;  /* scopes in which it may not park */
	struct remembered stores; /* to the shared heap */
};

static inline struct world *mutator_world(const struct mutator *mutator)
{
	return container_of(mutator->gc.world, struct world, gc);
}

#define CONTEXT_SAVED_WORDS 32

struct fallow_context {
	struct list link;
	struct fallow_heap *heap;
	struct ref_stack handles; /* while a thread is in the context, the top is in the thread */
	struct ref_locals locals;
	bool is_current;
	unsigned int
		has_run; /* a set of enum ref_extent: for which heaps it has, since they collected */
	uint64_t marked_in; /* the last concurrent cycle that has visited its references */
	struct span stack;
	char *stack_pointer; /* and the registers, as of when its thread last stopped in it */
	uintptr_t registers[CONTEXT_SAVED_WORDS];
	struct fake_stack *fake_stack; /* see checkers.h */
};

/* One attachment of a system thread to a heap. */
struct thread {
	_Alignas(CACHE_LINE) struct fallow_thread public;
	struct fallow_heap *heap;
	struct fallow_context *context;
	struct span buffers[HEAP_SPACE_COUNT]; /* the young one's start is public.cursor */
	char *zeroed_to;		       /* in the young buffer; the others are all zeros */
	const struct class *allocating;	       /* while an allocation collects */
	const void *
		held; /* an address whose object stays, while a call of Fallow's waits or collects */
	size_t held_size;      /* so many bytes from there are scanned conservatively meanwhile */
	const char *reporting; /* the frame that last called the out-of-memory callback */
	size_t buffer_size;
	size_t zeroing_step;
	size_t unassisted; /* bytes that it has taken in a concurrent cycle, since it last helped */
	struct mutator *mutator;  /* NULL unless the heap is in a world */
	struct list link;	  /* among its heap's */
	struct thread *next_here; /* among its system thread's */
	bool is_blocking;
	struct thread *outer_call; /* see fallow_call_blocking() */
	struct handshakee handshakee;
	void *data;
	unsigned int without_safepoints;
	unsigned int forbidding;
	size_t until_stress;
	struct sampler sampler;
	bool has_sample; /* the object that it has just been given room for is to be sampled */
	struct fallow_context own_context;
	struct fallow_error error;
};

static inline struct thread *thread_of(struct fallow_thread *thread)
{
	return container_of(thread, struct thread, public);
}

#endif
