/* SPDX-License-Identifier: MIT */
/* Lays out each class's slabs, when it is first used. */
#include "libgc/space/slab.h"

#define SLAB_PAGES_MIN 2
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
	size_t pages = SLAB_PAGES_MIN;

	while (pages * GC_PAGE_SIZE % size > pages * GC_PAGE_SIZE / WASTE_SHARE)
		pages++;
	*class = (struct cell_class){ size, pages, pages * GC_PAGE_SIZE / size, { 0 } };
	for (size_t offset = 0; offset < class->count * size; offset += size)
		class->starts[offset / CELL_WORD_SPAN] |= UINT64_C(1) << offset / CELL_GRANULE % 64;
}

const struct cell_class *cell_class_get(size_t class)
{
	if (unlikely(!classes[class].size))
		cell_class_init(&classes[class], cell_class_size(class));
	return &classes[class];
}

RACY struct cell_slab cell_slab_around(char *address)
{
	const struct gc_page page = cell_page_peek(address);
	const size_t size = page.granules * CELL_GRANULE;
	struct span span = { address_down(address, GC_PAGE_SIZE) - page.back * GC_PAGE_SIZE, size };
	const struct cell_class *class;

	if (page.granules == PAGE_HUGE)
		span = gc_block_of(address)->first->span;
	if (!page.reciprocal)
		return (struct cell_slab){ span, page, span.size, 1, 1 };
	class = &classes[cell_class_of(size)];
	span.size = class->pages * GC_PAGE_SIZE;
	return (struct cell_slab){ span, page, size, class->count, span.size / CELL_WORD_SPAN };
}
