/* SPDX-License-Identifier: MIT */
/* The classes of cells, and the slabs that hold them. */
#ifndef FALLOW_LIBGC_SPACE_SLAB_H
#define FALLOW_LIBGC_SPACE_SLAB_H

#include "libgc/space/cell.h"

#define CELL_EXACT_CLASSES (CELL_EXACT_MAX / CELL_GRANULE)

#define SLAB_PAGES_MAX 8
#define SLAB_WORDS_MAX (SLAB_PAGES_MAX * GC_PAGE_SIZE / CELL_WORD_SPAN)

/* Past the exact classes there are four to each doubling. */
static inline size_t cell_class_of(size_t size)
{
	unsigned int shift;

	if (size <= CELL_EXACT_MAX)
		return size_max(align_up(size, CELL_GRANULE) / CELL_GRANULE, 1);
	shift = size_log2(size - 1);
	return CELL_EXACT_CLASSES + 4 * (shift - size_log2(CELL_EXACT_MAX)) +
	       ((size - 1) >> (shift - 2)) - 3;
}

struct cell_class {
	size_t size;
	size_t pages;
	size_t count;			 /* of cells in a slab */
	uint64_t starts[SLAB_WORDS_MAX]; /* their bits */
};

/* Locked. */
const struct cell_class *cell_class_get(size_t class);

struct cell_slab {
	struct span span;
	struct gc_page page;
	size_t cell_size;
	size_t cell_count;
	size_t words; /* of each bitmap */
};

/* Locked, or for a background marker. The slab that @address is in, which must be in one. */
struct cell_slab cell_slab_around(char *address);

#endif
