/* SPDX-License-Identifier: MIT */
/* The classes of the model's objects. */
#ifndef SELFTESTS_HEAP_KINDS_H
#define SELFTESTS_HEAP_KINDS_H

#include "selftests/heap/support/shadow.h"

enum {
	KIND_PAIR,
	KIND_WIDE,
	KIND_LEAF,
	KIND_MIXED,
	KIND_VECTOR,
	KIND_RECORDS,
	KIND_TABLE,
	KIND_TRACED,
	KIND_BYTES,
	KIND_COUPLE,
	KIND_TRIPLE,
	KIND_SLICE,
	KIND_SLICES,
	KIND_ALIGNED,
	KINDS
};

extern struct kind kinds[KINDS];

void kinds_register(void);

size_t kinds_size(const struct kind *kind, size_t length);

/* Return: the shadow of a new object with empty slots, or NULL if the heap has no room. */
struct shadow *kinds_allocate(const struct kind *kind, size_t length, enum fallow_space space,
			      unsigned int flags);

#endif
