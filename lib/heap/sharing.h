/* SPDX-License-Identifier: MIT */
/* Shares out the marking of an old collection among threads. */
#ifndef FALLOW_HEAP_SHARING_H
#define FALLOW_HEAP_SHARING_H

#include "base/threads/lock.h"
#include "heap/trace.h"
#include "heap/workers.h"

#define SHARING_ENTRIES 1024

struct sharing {
	_Alignas(
		CACHE_LINE) _Atomic bool is_wanted; /* a marker is idle and there is nothing here */
	_Alignas(CACHE_LINE) struct lock lock;
	_Atomic size_t count;
	_Atomic size_t busy; /* markers that have work; the first counts until it waits */
	_Atomic unsigned int is_over;
	void (*drain)(struct tracer *tracer);
	struct workers_job job;
	struct tracer *tracers[WORKERS_MAX];
	uintptr_t entries[SHARING_ENTRIES];
};

static ALWAYS_INLINE bool sharing_is_wanted(const struct sharing *sharing)
{
	return relaxed_load(&sharing->is_wanted);
}

/* Gives away the older part of a tracer's stack, which ends at @top. Returns its new top. */
uintptr_t *sharing_give(struct tracer *tracer, uintptr_t *top);

/* Has as many helpers as @tracer allows stand by to run @drain on what it gives away. */
void sharing_open(struct sharing *sharing, struct tracer *tracer,
		  void (*drain)(struct tracer *tracer));

/* Returns once no marker has work. Unlike the other two, it needs no lock that the host may hold. */
void sharing_finish(struct sharing *sharing);
void sharing_close(struct sharing *sharing);

/* Like trace_drain(), on as many threads as the tracer allows. */
void sharing_drain(struct tracer *tracer);

#endif
