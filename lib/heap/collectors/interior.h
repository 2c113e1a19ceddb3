/* SPDX-License-Identifier: MIT */
/*
 * How a tracer follows plain addresses. It finds an interior pointer's object exactly only if it has to mark or move that.
 * A young collection has indexed the whole nursery, and an old one indexes blocks as it meets them. A concurrent
 * cycle can do so only in its own part of a pause, so until then the address waits among the deferred entries.
 */
#ifndef FALLOW_HEAP_COLLECTORS_INTERIOR_H
#define FALLOW_HEAP_COLLECTORS_INTERIOR_H

#include "heap/collectors/tracer.h"

/* A tracer's @pointer operation. */
void interior_visit(struct fallow_visitor *visitor, uintptr_t *word, enum pointer_kind kind);

/* In a pause: replaces each ENTRY_INTERIOR on @tracer's stack by its object. */
void interior_find_deferred(struct tracer *tracer);

#endif
