/* SPDX-License-Identifier: MIT */
/*
 * Size classes: steps of 16 bytes up to 256, and then eight to each doubling. A class's number is
 * also the tag of its pages in the region map.
 */
#ifndef FALLOW_MALLOC_CLASS_H
#define FALLOW_MALLOC_CLASS_H

#include "region/descriptor.h"

#define BLOCK_ALIGNMENT 16

#define CLASS_LINEAR_MAX 256
#define CLASS_TABLE_MAX KIB	   /* a table gives the class, and the stride is the size */
#define CLASS_SLAB_MAX (32 * KIB)  /* blocks share slabs; a larger one is a region to itself */
#define CLASS_SIZE_MAX (256 * KIB) /* threads cache them */

#define CLASS_STEP_SHIFT 3
#define CLASS_STEPS (1U << CLASS_STEP_SHIFT)

enum {
	CLASS_LARGE = REGION_TAG_FIRST_OWNED, /* a region of any size, which no thread caches */
	CLASS_FIRST,
	CLASS_FIRST_GEOMETRIC = CLASS_FIRST + CLASS_LINEAR_MAX / BLOCK_ALIGNMENT,
	CLASS_SLAB_END = CLASS_FIRST_GEOMETRIC + 7 * CLASS_STEPS,
	CLASS_END = CLASS_SLAB_END + 3 * CLASS_STEPS,
};

_Static_assert(CLASS_LINEAR_MAX << 7 == CLASS_SLAB_MAX, "doublings in slabs");
_Static_assert(CLASS_SLAB_MAX << 3 == CLASS_SIZE_MAX, "doublings beyond them");

#define CLASS_2(class) (class), (class)
#define CLASS_4(class) CLASS_2(class), CLASS_2(class)
#define CLASS_ROW(repeat, first)                                                      \
	repeat(first), repeat((first) + 1), repeat((first) + 2), repeat((first) + 3), \
		repeat((first) + 4), repeat((first) + 5), repeat((first) + 6), repeat((first) + 7)

/* For sizes up to CLASS_TABLE_MAX. */
static ALWAYS_INLINE size_t class_from_table(size_t size)
{
	static const uint8_t table[CLASS_TABLE_MAX / BLOCK_ALIGNMENT + 1] = {
		CLASS_FIRST,
		CLASS_ROW(, CLASS_FIRST),
		CLASS_ROW(, CLASS_FIRST + CLASS_STEPS),
		CLASS_ROW(CLASS_2, CLASS_FIRST_GEOMETRIC),
		CLASS_ROW(CLASS_4, CLASS_FIRST_GEOMETRIC + CLASS_STEPS),
	};

	return table[(size + BLOCK_ALIGNMENT - 1) / BLOCK_ALIGNMENT];
}

/* For sizes up to CLASS_SIZE_MAX. */
static ALWAYS_INLINE size_t class_of(size_t size)
{
	size_t shift;

	if (likely(size <= CLASS_TABLE_MAX))
		return class_from_table(size);
	shift = size_log2(size - 1) - CLASS_STEP_SHIFT;
	return CLASS_FIRST + (shift - size_log2(BLOCK_ALIGNMENT)) * CLASS_STEPS +
	       ((size - 1) >> shift);
}

static ALWAYS_INLINE size_t class_size(size_t class)
{
	size_t rank = class - CLASS_FIRST;

	if (rank < CLASS_STEPS)
		return (rank + 1) * BLOCK_ALIGNMENT;
	return (rank % CLASS_STEPS + CLASS_STEPS + 1) * BLOCK_ALIGNMENT << (rank / CLASS_STEPS - 1);
}

/* Every block of a class lies at a multiple of this. */
static inline size_t class_stride(size_t class)
{
	size_t size = class_size(class);

	return size <= CLASS_TABLE_MAX ? size : size_min(size & -size, REGION_GRAIN);
}

/* Turns a test for multiples of the stride into one multiplication: see class_is_multiple(). */
static inline uint64_t class_reciprocal(size_t class)
{
	return UINT64_MAX / class_stride(class) + 1;
}

/* The product is the fractional part of address / stride. It is exact for addresses below 2^52. */
static ALWAYS_INLINE bool class_is_multiple(const void *block, uint64_t reciprocal)
{
	return (uintptr_t)block * reciprocal < reciprocal;
}

/* Whether realloc leaves a block of @old_size where it is, when asked for @size. */
#define CLASS_IS_NEAR_ENOUGH(old_size, size) \
	((size) <= (old_size) && (size) + (size) / 4 + BLOCK_ALIGNMENT > (old_size))

#endif
