/* SPDX-License-Identifier: MIT */
/* The classes of cells, and the blocks that hold them. */
#ifndef FALLOW_HEAP_CELLS_BLOCK_H
#define FALLOW_HEAP_CELLS_BLOCK_H

#include "heap/cells/cell.h"

#define CELL_EXACT_CLASSES (CELL_EXACT_MAX / CELL_GRANULE)

#define BLOCK_LEAVES_MAX 8
#define BLOCK_WORDS_MAX (BLOCK_LEAVES_MAX * LEAF_SIZE / CELL_WORD_SPAN)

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
	size_t leaves;
	size_t count;			  /* of cells in a block */
	uint64_t starts[BLOCK_WORDS_MAX]; /* their bits */
};

/* Locked. */
const struct cell_class *cell_class_get(size_t class);

struct cell_block {
	struct span span;
	struct leaf leaf;
	size_t cell_size;
	size_t cell_count;
	size_t words; /* of each bitmap */
};

/* Locked. The block that @address is in, which must be in one. */
struct cell_block cell_block_around(char *address);

#endif
