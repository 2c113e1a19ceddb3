/* SPDX-License-Identifier: MIT */
/*
 * The finalization queue: the finalizers whose objects have died, and which have yet to run. It is a mapping, since
 * a thread may have been suspended inside malloc. All zeros is an empty one. Its heap's lock guards it.
 */
#ifndef FALLOW_GC_FINALIZATION_H
#define FALLOW_GC_FINALIZATION_H

#include <fallow/thread.h>

#include "base/data/span.h"
#include "base/threads/atomic.h"

struct gc_finalizer {
	union {
		void (*plain)(void *object, void *data);
		void (*with_thread)(struct fallow_thread *thread, void *object, void *data);
	} function;
	void *data;
	void *object; /* a root */
};

struct gc_finalization {
	struct span mapping;
	_Atomic size_t count; /* may be read without the lock */
};

static inline struct gc_finalizer *gc_finalization_at(const struct gc_finalization *queue,
						      size_t index)
{
	return (struct gc_finalizer *)queue->mapping.start + index;
}

/* Makes room for @more. False if there is no memory. */
bool gc_finalization_reserve(struct gc_finalization *queue, size_t more);

/* There must be room. */
void gc_finalization_push(struct gc_finalization *queue, struct gc_finalizer finalizer);

/* Takes the newest. False if there is none. */
bool gc_finalization_pop(struct gc_finalization *queue, struct gc_finalizer *finalizer);

/* After a collection: shrinks a queue that is mostly empty, but leaves room for @more. */
void gc_finalization_trim(struct gc_finalization *queue, size_t more);

void gc_finalization_destroy(struct gc_finalization *queue);

void gc_finalization_check(const struct gc_finalization *queue);

#endif
