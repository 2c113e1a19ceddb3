/* SPDX-License-Identifier: MIT */
/* A range of addresses. */
#ifndef FALLOW_BASE_DATA_SPAN_H
#define FALLOW_BASE_DATA_SPAN_H

#include <stdbool.h>

#include "base/compiler.h"

struct span {
	char *start;
	size_t size;
};

/* The bytes of the object that @pointer points to. */
#define SPAN_OF(pointer) ((struct span){ (char *)(pointer), sizeof(typeof(*(pointer))) })

/* An empty span may start at NULL, to which C lets nothing be added. */
static inline char *span_end(struct span span)
{
	return (char *)((uintptr_t)span.start + span.size);
}

/* Empty unless @start is below @end. */
static inline struct span span_between(char *start, const char *end)
{
	return (struct span){ start, size_excess((uintptr_t)end, (uintptr_t)start) };
}

static inline bool span_contains(struct span span, const void *address)
{
	return (uintptr_t)address - (uintptr_t)span.start < span.size;
}

static inline bool span_overlaps(struct span a, struct span b)
{
	return span_contains(a, b.start) || span_contains(b, a.start);
}

static inline struct span span_common(struct span a, struct span b)
{
	return span_between(a.start > b.start ? a.start : b.start,
			    span_end(a) < span_end(b) ? span_end(a) : span_end(b));
}

/* The least range that covers both. */
static inline struct span span_hull(struct span a, struct span b)
{
	return span_between(a.start < b.start ? a.start : b.start,
			    span_end(a) > span_end(b) ? span_end(a) : span_end(b));
}

static inline struct span span_widen(struct span span, size_t margin)
{
	return (struct span){ span.start - margin, span.size + 2 * margin };
}

/* The aligned part of @span, which may be empty. */
static inline struct span span_inside(struct span span, size_t alignment)
{
	return span_between(address_up(span.start, alignment),
			    address_down(span_end(span), alignment));
}

/* The least aligned range that covers @span. */
static inline struct span span_around(struct span span, size_t alignment)
{
	return span_between(address_down(span.start, alignment),
			    address_up(span_end(span), alignment));
}

#endif
