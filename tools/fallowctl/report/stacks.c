/* SPDX-License-Identifier: MIT */
/* Merges stacks by sorting them. Frames are compared as the page shows them. */
#include "tools/fallowctl/report/stacks.h"

#include <string.h>

#include "base/compiler.h"
#include "tools/fallowctl/cli/array.h"

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* The first frame from @from on that is the program's own, or else @from. */
static size_t stack_skip_library(const struct stack *stack, size_t from)
{
	for (size_t i = from; i < stack->depth; i++) {
		if (!stack->frames[i]->is_library)
			return i;
	}
	return from;
}

const struct stack_frame *stack_site(const struct stack *stack)
{
	return stack->frames[stack_skip_library(stack, 0)];
}

/* A runtime's frame says more than any of its interpreter's. */
const struct stack_frame *stack_caller(const struct stack *stack)
{
	const size_t next = stack_skip_library(stack, 0) + 1;

	for (size_t i = next; i < stack->depth; i++) {
		if (stack->frames[i]->is_managed)
			return stack->frames[i];
	}
	return next < stack->depth ? stack->frames[stack_skip_library(stack, next)] : NULL;
}

static const char *stack_outer_label(const struct stack *stack, size_t level)
{
	return stack->frames[stack->depth - 1 - level]->label;
}

size_t stack_shared_depth(const struct stack *one, const struct stack *other)
{
	size_t level = 0;

	while (level < size_min(one->depth, other->depth) &&
	       strcmp(stack_outer_label(one, level), stack_outer_label(other, level)) == 0)
		level++;
	return level;
}

static int frame_compare(const struct stack_frame *left, const struct stack_frame *right)
{
	if (left == right || !left || !right)
		return !!left - !!right;
	return strcmp(left->label, right->label)       ?:
		       strcmp(left->file, right->file) ?:
							 ORDER(left->line, right->line);
}

static int stack_compare_frames(const void *a, const void *b)
{
	const struct stack *left = a, *right = b;
	int order = ORDER(left->depth, right->depth) ?: strcmp(left->class_name, right->class_name);

	for (size_t i = 0; !order && i < left->depth; i++)
		order = frame_compare(left->frames[i], right->frames[i]);
	return order;
}

static int stack_compare_sites(const void *a, const void *b)
{
	const struct stack *left = a, *right = b;

	return frame_compare(stack_site(left), stack_site(right))	      ?:
		       frame_compare(stack_caller(left), stack_caller(right)) ?:
		       strcmp(left->class_name, right->class_name);
}

static int stack_compare_paths(const void *a, const void *b)
{
	const struct stack *left = a, *right = b;
	const size_t level = stack_shared_depth(left, right);

	if (level == left->depth || level == right->depth)
		return ORDER(left->depth, right->depth);
	return strcmp(stack_outer_label(left, level), stack_outer_label(right, level));
}

static int stack_compare_bytes(const void *a, const void *b)
{
	static const enum pprof_value keys[] = { PPROF_LIVE_BYTES, PPROF_PEAK_BYTES,
						 PPROF_ALLOCATED_BYTES };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (stack_value(a, keys[i]) != stack_value(b, keys[i]))
			return ORDER(stack_value(b, keys[i]), stack_value(a, keys[i]));
	}
	return stack_compare_sites(a, b);
}

/* Makes one of @count stacks. It has the frames of the one that grew most, or in a whole that shrank, shrank most. */
static struct stack stack_merge(const struct stack *alike, size_t count)
{
	const struct stack *most = alike, *least = alike;
	struct stack sum = { .merged = count };

	for (const struct stack *stack = alike; stack < alike + count; stack++) {
		for (size_t i = 0; i < PPROF_VALUE_COUNT; i++)
			sum.values[i] += stack->values[i];
		sum.base_live_bytes += stack->base_live_bytes;
		most = stack_compare_bytes(stack, most) < 0 ? stack : most;
		least = stack_compare_bytes(stack, least) > 0 ? stack : least;
	}
	if (stack_value(&sum, PPROF_LIVE_BYTES) < 0)
		most = least;
	sum.frames = most->frames;
	sum.depth = most->depth;
	sum.class_name = most->class_name;
	return sum;
}

/* Sorts @stacks too. */
static struct stacks stacks_merge(struct stacks stacks, int (*compare)(const void *, const void *))
{
	struct stacks merged = { array_resize(NULL, stacks.count, sizeof(*merged.all)), 0 };

	if (stacks.count)
		qsort(stacks.all, stacks.count, sizeof(*stacks.all), compare);
	for (size_t first = 0, end = 0; first < stacks.count; first = end) {
		while (end < stacks.count && !compare(&stacks.all[first], &stacks.all[end]))
			end++;
		merged.all[merged.count++] = stack_merge(&stacks.all[first], end - first);
	}
	return merged;
}

struct stacks stacks_subtract(struct stacks stacks, struct stacks base)
{
	struct stacks both = { 0 }, merged;

	for (size_t i = 0; i < stacks.count; i++)
		*ARRAY_APPEND(both.all, both.count) = stacks.all[i];
	for (size_t i = 0; i < base.count; i++) {
		struct stack *negated = ARRAY_APPEND(both.all, both.count);

		*negated = base.all[i];
		negated->base_live_bytes = negated->values[PPROF_LIVE_BYTES];
		for (size_t value = 0; value < PPROF_VALUE_COUNT; value++)
			negated->values[value] = -negated->values[value];
	}
	merged = stacks_merge(both, stack_compare_frames);
	free(both.all);
	return merged;
}

struct stacks stacks_by_site(struct stacks stacks)
{
	const struct stacks sites = stacks_merge(stacks, stack_compare_sites);

	qsort(sites.all, sites.count, sizeof(*sites.all), stack_compare_bytes);
	return sites;
}

struct stacks stacks_by_path(struct stacks stacks)
{
	return stacks_merge(stacks, stack_compare_paths);
}
