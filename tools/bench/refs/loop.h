/* SPDX-License-Identifier: MIT */
/* Times a loop over one operation on references, in the same way for every subject. */
#ifndef BENCH_REFS_LOOP_H
#define BENCH_REFS_LOOP_H

#include <stddef.h>

/* The compiler must assume that this changes @variable and all memory, so it can hoist nothing. */
#define LOOP_OBSCURE(variable) __asm__ volatile("" : "+r"(variable) : : "memory")

enum loop_kind {
	LOOP_HANDLE,
	LOOP_LOCAL,
	LOOP_GLOBAL,
	LOOP_WEAK,
};

/* Each loop returns how many of its @count operations gave the right result. */
struct loop_subject {
	size_t (*add_remove)(void *state, enum loop_kind kind, size_t count);
	size_t (*decode)(void *state, enum loop_kind kind, size_t count);
};

/* Reports ns_per_op for the benchmark called @name, or exits. */
void loop_run(const struct loop_subject *subject, void *state, const char *name, const char *count);

#endif
