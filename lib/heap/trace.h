/* SPDX-License-Identifier: MIT */
/*
 * Tracing: from some objects to all that they reach, in tracts that are not exempt. Young and old
 * collections differ only in which tracts those are, and in that a young one may copy.
 */
#ifndef FALLOW_HEAP_TRACE_H
#define FALLOW_HEAP_TRACE_H

#include "heap/tract.h"
#include "heap/visitor.h"

#define TRACE_STACK_ENTRIES (32 * 1024)

enum trace_mode {
	TRACE_MARKING,
	TRACE_COPYING = 1,
	TRACE_PARALLEL = 2,
	TRACE_AWAITING = 4, /* ephemerons are waiting in @awaited for their keys */
	TRACE_LOCAL = 8,    /* the heap may refer to a shared one, or to restored objects */
};

struct tracer {
	struct fallow_visitor visitor;
	struct fallow_heap *heap;
	unsigned int mode;
	uintptr_t *top;
	bool has_overflowed;
	struct fallow_object *holder; /* whose slots are being visited, if TRACE_LOCAL */
	size_t threads;

	struct vector weak_slots;
	struct vector ephemerons; /* see weak.c */
	struct table awaited;
	size_t first_ready;

	struct span room; /* for copies */
	unsigned int dense_tracts;
	bool may_promote_dense;

	struct sharing *sharing; /* while parallel */
	uintptr_t stack[TRACE_STACK_ENTRIES];
};

/* NULL if there is no memory. */
struct tracer *tracer_create(void);
void tracer_destroy(struct tracer *tracer);
void trace_begin(struct tracer *tracer, struct fallow_heap *heap, unsigned int mode);

/* Reaches @object, and returns where it is from now on. */
struct fallow_object *trace_reach(struct tracer *tracer, struct fallow_object *object);

/* Has an object that is already marked scanned again. */
void trace_rescan(struct tracer *tracer, struct fallow_object *object);

/* Scans until this tracer's stack is empty. */
void trace_drain(struct tracer *tracer);

/* Likewise, and then whatever any stack had no room for. Not while parallel. */
void trace_finish(struct tracer *tracer);

/* Where @object is now, or NULL if it has not been reached and scanned. */
struct fallow_object *trace_survivor(struct fallow_object *object);

#endif
