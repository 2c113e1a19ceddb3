/* SPDX-License-Identifier: MIT */
/* An imaginary stack, each of whose frames follows from its index and has a node for an owner. */
#ifndef SELFTESTS_BACKTRACE_STACK_H
#define SELFTESTS_BACKTRACE_STACK_H

#include "selftests/heap/support/world.h"

#define CHUNK ((size_t)FALLOW_BACKTRACE_CHUNK)
#define STACK_DEPTH 300

/* Opens the world. It takes the fields of a struct fallow_heap_options. */
#define STACK_OPEN(...) stack_open((struct fallow_heap_options){ __VA_ARGS__ })

void stack_open(struct fallow_heap_options options);

/* Gives the first @depth frames new young owners, numbered from @first. */
void stack_enter(size_t depth, size_t first);

/*
 * Pushes @depth frames and hides every third. An owner stops being a root just before its push.
 * Return: the trace, which has been checked to hold as many frames as pushes succeeded.
 */
struct fallow_backtrace *stack_capture(struct fallow_backtrace *preallocated, size_t depth,
				       size_t cap);

/* The trace must hold just these frames. */
void stack_check(const struct fallow_backtrace *trace, size_t depth, size_t first);

/* Like world_keep() and world_root(), with the heap's tag. */
void stack_keep(size_t root, const struct fallow_backtrace *trace);
struct fallow_backtrace *stack_kept(size_t root);

#endif
