/* SPDX-License-Identifier: MIT */
/* Tracing precise objects. Young and old collections differ in which blocks have a role, and in the bitmap. */
#ifndef FALLOW_HEAP_COLLECTORS_TRACE_H
#define FALLOW_HEAP_COLLECTORS_TRACE_H

#include "heap/collectors/tracer.h"

/* A tracer for @heap, or NULL if there is no memory. */
struct tracer *trace_create(struct fallow_heap *heap);
void trace_destroy(struct tracer *tracer);

/* Likewise, in the caller's memory. */
void trace_open(struct tracer *tracer, struct fallow_heap *heap);
void trace_close(struct tracer *tracer);

/* The heap's first tracer, made ready for a cycle of @kind. */
struct tracer *trace_begin(struct fallow_heap *heap, enum fallow_collection kind);

/* Empties a tracer's own stack if that has grown long. Any team goes on with what it has been given. */
void trace_keep_stack_short(struct fallow_visitor *visitor);

/* Has an object scanned that is old, or marked already. */
void trace_rescan(struct tracer *tracer, struct fallow_object *object);

#endif
