/* SPDX-License-Identifier: MIT */
/* Lays out each class's blocks, when it is first used. */
#include "heap/cells/block.h"

#define BLOCK_LEAVES_MIN 2
#define WASTE_SHARE 16

static struct cell_class classes[CELL_CLASSES];

static size_t cell_class_size(size_t class)
{
	const size_t step = class - CELL_EXACT_CLASSES - 1;

	if (class <= CELL_EXACT_CLASSES)
		return class * CELL_GRANULE;
	return (CELL_EXACT_MAX / 4 << step / 4) * (5 + step % 4);
}

size_t fallow_cells_round(size_t size)
{
	return cell_class_size(cell_class_of(size));
}

static COLD void cell_class_init(struct cell_class *class, size_t size)
{
	size_t leaves = BLOCK_LEAVES_MIN;

	while (leaves * LEAF_SIZE % size > leaves * LEAF_SIZE / WASTE_SHARE)
		leaves++;
	*class = (struct cell_class){ size, leaves, leaves * LEAF_SIZE / size, { 0 } };
	for (size_t offset = 0; offset < class->count * size; offset += size)
		class->starts[offset / CELL_WORD_SPAN] |= UINT64_C(1) << offset / CELL_GRANULE % 64;
}

const struct cell_class *cell_class_get(size_t class)
{
	if (unlikely(!classes[class].size))
		cell_class_init(&classes[class], cell_class_size(class));
	return &classes[class];
}

struct cell_block cell_block_around(char *address)
{
	const struct leaf leaf = *cell_leaf(address);
	const size_t size = leaf.granules * CELL_GRANULE;
	struct span span = { address_down(address, LEAF_SIZE) - leaf.back * LEAF_SIZE, size };
	const struct cell_class *class;

	if (leaf.granules == LEAF_HUGE)
		span = tract_of(address)->first->span;
	if (!leaf.reciprocal)
		return (struct cell_block){ span, leaf, span.size, 1, 1 };
	class = &classes[cell_class_of(size)];
	span.size = class->leaves * LEAF_SIZE;
	return (struct cell_block){ span, leaf, size, class->count, span.size / CELL_WORD_SPAN };
}
