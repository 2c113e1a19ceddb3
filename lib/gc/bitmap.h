/* SPDX-License-Identifier: MIT */
/* Reads and writes the bitmaps. A span here lies within one block. */
#ifndef FALLOW_GC_BITMAP_H
#define FALLOW_GC_BITMAP_H

#include "gc/metadata.h"

static ALWAYS_INLINE unsigned int gc_bitmap_bit(const void *address)
{
	return (uintptr_t)address / WORD % 64;
}

static ALWAYS_INLINE bool gc_bitmap_test_in(const uint64_t *word, const void *address)
{
	return __atomic_load_n(word, __ATOMIC_RELAXED) >> gc_bitmap_bit(address) & 1;
}

static ALWAYS_INLINE bool gc_bitmap_test(enum gc_bitmap bitmap, const void *address)
{
	return gc_bitmap_test_in(gc_bitmap_of(bitmap, address), address);
}

/* Other threads may be setting bits in the same words. */
void gc_bitmap_set(enum gc_bitmap bitmap, struct span span);
void gc_bitmap_clear(enum gc_bitmap bitmap, struct span span);

/* Sets the bits of an @object whose first is in @word. A huge object's first bit stands for all of it. */
static ALWAYS_INLINE void gc_bitmap_set_object(enum gc_bitmap bitmap, uint64_t *word,
					       struct span object, bool atomically)
{
	const size_t bit = gc_bitmap_bit(object.start), count = object.size / WORD;

	if (unlikely(count - 1 >= 64 - bit))
		gc_bitmap_set(bitmap,
			      (struct span){ object.start,
					     object.size > GC_OBJECT_MAX &&
							     gc_block_of(object.start)->is_huge ?
						     WORD :
						     object.size });
	else if (atomically)
		__atomic_fetch_or(word, ~UINT64_C(0) >> (64 - count) << bit, __ATOMIC_RELAXED);
	else
		*word |= ~UINT64_C(0) >> (64 - count) << bit;
}

/* The first word of @span whose bit is @value, or its end. */
char *gc_bitmap_find(enum gc_bitmap bitmap, struct span span, bool value);

/* The first hole in @span, cut to fit; or an empty span at its end. */
struct span gc_bitmap_find_hole(struct span span);

/*
 * Frees what an old collection has not marked: the block's marks become its GC_ALLOCATED bits, and are cleared.
 * Returns whether there were any.
 */
bool gc_bitmap_adopt_marks(const struct gc_block *block);

#define GC_LINE_SIZE 256

struct gc_occupancy {
	size_t allocated;
	size_t usable; /* in aligned holes of GC_LINE_SIZE bytes */
};

struct gc_occupancy gc_bitmap_count(const struct gc_block *block);

#endif
