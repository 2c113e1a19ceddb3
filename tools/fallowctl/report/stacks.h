/* SPDX-License-Identifier: MIT */
/* Stacks with the bytes that they allocated, and ways to merge them. */
#ifndef FALLOWCTL_REPORT_STACKS_H
#define FALLOWCTL_REPORT_STACKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dump/pprof-format.h"

/* Browsers flatten elements that are nested much deeper than this. */
#define STACK_DEPTH_MAX 400

struct stack_frame {
	const char *name;
	const char *label; /* the name, shortened */
	const char *file;  /* without its directory, or empty */
	uint64_t line;
	bool is_managed; /* a runtime named it, and not a symbol table */
	bool is_library; /* in the standard library of C++ or Rust */
};

struct stack {
	const struct stack_frame **frames;  /* from the innermost */
	size_t depth;			    /* at least 1 */
	const char *class_name;		    /* or empty */
	uint64_t values[PPROF_VALUE_COUNT]; /* less the base's, so they may have wrapped */
	uint64_t base_live_bytes;
	size_t merged; /* how many stacks were merged into it; @frames are those of the heaviest */
};

struct stacks {
	struct stack *all;
	size_t count;
};

static inline int64_t stack_value(const struct stack *stack, enum pprof_value value)
{
	return (int64_t)stack->values[value];
}

/* A site is known by these two frames and its class. The second may be NULL. */
const struct stack_frame *stack_site(const struct stack *stack);
const struct stack_frame *stack_caller(const struct stack *stack);

/* How many of their functions, from the outermost on, are the same. */
size_t stack_shared_depth(const struct stack *one, const struct stack *other);

/* Each returns a new array, for the caller to free, and may reorder the one that it is given. */

/* @stacks less @base, with equal stacks merged. */
struct stacks stacks_subtract(struct stacks stacks, struct stacks base);

/* Merged by site, with the most live bytes first. */
struct stacks stacks_by_site(struct stacks stacks);

/* Merged and sorted by their functions, from the outermost. */
struct stacks stacks_by_path(struct stacks stacks);

#endif
