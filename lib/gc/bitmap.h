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

/* Sets the bits of an @object whose first is in @word. */
static ALWAYS_INLINE void gc_bitmap_set_object(enum gc_bitmap bitmap, uint64_t *word,
					       struct span object, bool atomically)
{
	const size_t bit = gc_bitmap_bit(object.start), count = object.size / WORD;

	if (unlikely(count - 1 >= 64 - bit))
		gc_bitmap_set(bitmap, object);
	else if (atomically)
		__atomic_fetch_or(word, ~UINT64_C(0) >> (64 - count) << bit, __ATOMIC_RELAXED);
	else
		*word |= ~UINT64_C(0) >> (64 - count) << bit;
}

/* Likewise, but of the threads that race to do so only one gets true. */
static ALWAYS_INLINE bool gc_bitmap_claim_object(enum gc_bitmap bitmap, uint64_t *word,
						 struct span object)
{
	const size_t bit = gc_bitmap_bit(object.start), count = object.size / WORD;
	const uint64_t bits = (count < 64 ? (UINT64_C(1) << count) - 1 : ~UINT64_C(0)) << bit;
	uint64_t found = __atomic_load_n(word, __ATOMIC_RELAXED);

	do {
		if (found >> bit & 1)
			return false;
	} while (!__atomic_compare_exchange_n(word, &found, found | bits, true, __ATOMIC_RELAXED,
					      __ATOMIC_RELAXED));
	if (unlikely(count > 64 - bit))
		gc_bitmap_set(bitmap, object);
	return true;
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

/* Likewise after concurrent marking, which has also marked room that may have stayed empty. */
void gc_bitmap_keep_marked(const struct gc_block *block);

/* Clears all of a block's bits, in a bitmap that no other thread is using. Untouched pages stay so. */
void gc_bitmap_wipe(enum gc_bitmap bitmap, const struct gc_block *block);

#define GC_LINE_SIZE 256

struct gc_occupancy {
	size_t allocated;
	size_t usable; /* in aligned holes of GC_LINE_SIZE bytes */
};

struct gc_occupancy gc_bitmap_count(const struct gc_block *block);

#endif
