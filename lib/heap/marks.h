/* SPDX-License-Identifier: MIT */
/* Reads and writes mark bits. A span here lies within one tract. */
#ifndef FALLOW_HEAP_MARKS_H
#define FALLOW_HEAP_MARKS_H

#include "heap/atlas.h"

static ALWAYS_INLINE unsigned int marks_bit(const void *address)
{
	return (uintptr_t)address / WORD % 64;
}

static ALWAYS_INLINE bool marks_test_in(const uint64_t *word, const void *address)
{
	return __atomic_load_n(word, __ATOMIC_RELAXED) >> marks_bit(address) & 1;
}

static ALWAYS_INLINE bool marks_test(const void *address)
{
	return marks_test_in(atlas_marks(address), address);
}

/* Other threads may be setting bits in the same words. */
void marks_set(struct span span);
void marks_clear(struct span span);

/* Marks an object whose first bit is in @word. A huge one's first word stands for all of it. */
static ALWAYS_INLINE void marks_set_object(uint64_t *word, struct fallow_object *object,
					   size_t size, bool atomically)
{
	const size_t bit = marks_bit(object), count = size / WORD;

	if (unlikely(count - 1 >= 64 - bit))
		marks_set((struct span){ (char *)object,
					 size > TRACT_OBJECT_MAX + WORD ? WORD : size });
	else if (atomically)
		__atomic_fetch_or(word, ~UINT64_C(0) >> (64 - count) << bit, __ATOMIC_RELAXED);
	else
		*word |= ~UINT64_C(0) >> (64 - count) << bit;
}

/* The first word of @span that is @marked, or its end. */
char *marks_find(struct span span, bool marked);

struct marks_census {
	size_t marked;
	size_t usable; /* in aligned holes of MARKS_LINE bytes */
};

#define MARKS_LINE 256

struct marks_census marks_count(const struct tract *tract);

#endif
