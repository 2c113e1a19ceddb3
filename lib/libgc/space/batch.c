/* SPDX-License-Identifier: MIT */
/* Sweeping is lazy: a slab's free cells are touched only when a thread is about to use them. */
#include "libgc/space/batch.h"

#include <string.h>

#include "libgc/space/sizing.h"
#include "region/sparse.h"

/* The slabs that have free cells, linked through their blocks' metadata. */
static char *queues[CELL_KINDS_MAX][CELL_CLASSES];

static void batch_queue(struct block_meta *meta, char *slab)
{
	const struct gc_page page = *cell_page(slab);
	char **queue = &queues[page.kind][cell_class_of(page.granules * CELL_GRANULE)];

	meta->partial |= meta_bit(slab);
	meta->next_partial[meta_index(slab)] = *queue;
	*queue = slab;
}

void batch_forget(void)
{
	memset(queues, 0, cells.kind_count * sizeof(queues[0]));
}

void batch_queue_meta(struct block_meta *meta)
{
	/* From the last, so that they are used in rising order. */
	for (uint64_t rest = meta->is_closed ? 0 : meta->partial; rest;) {
		const uint64_t last = UINT64_C(1) << size_log2(rest);

		batch_queue(meta, meta_first(meta, last));
		rest ^= last;
	}
}

static void batch_use(const struct cell_batch *batch, const uint64_t *bits, size_t words)
{
	const struct cell_kind *kind = &cells.kinds[batch->kind];
	uint64_t *whites = cell_whites(batch->slab), *allocated = cell_allocated(batch->slab);
	struct block_meta *meta = meta_around(batch->slab);

	for (size_t i = 0; i < words; i++) {
		ASSERT(!(allocated[i] & bits[i]));
		allocated[i] |= bits[i];
		if (unlikely(cells.is_premarking))
			__atomic_fetch_or(&whites[i], kind->is_rooted ? 0 : bits[i],
					  __ATOMIC_RELAXED);
		else
			whites[i] |= kind->is_rooted ? 0 : bits[i];
	}
	if (kind->is_rooted && kind->scan != CELL_SCAN_NOTHING)
		meta->has_old |= meta_bit(batch->slab);
	meta->refilled |= meta_bit(batch->slab);
	meta->has_changed = true;
	gc_block_of(batch->slab)->live += batch->count * batch->size;
	sizing_spend(batch->count * batch->size);
}

/* Returns whether it has taken all of the slab's free cells. */
static bool batch_take_from(struct cell_batch *batch, const struct cell_class *class)
{
	const uint64_t *allocated = cell_allocated(batch->slab);
	bool took_all = true;

	batch->size = class->size;
	batch->count = 0;
	batch->words = class->pages * GC_PAGE_SIZE / CELL_WORD_SPAN;
	for (size_t i = 0; i < batch->words; i++) {
		uint64_t bits = class->starts[i] & ~allocated[i];

		batch->count += bits_count(bits);
		for (; unlikely(batch->count > batch->most); batch->count--, took_all = false)
			bits ^= UINT64_C(1) << size_log2(bits);
		batch->bits[i] = bits;
	}
	batch_use(batch, batch->bits, batch->words);
	return took_all;
}

bool batch_take_holes(struct cell_batch *batch)
{
	const size_t class = cell_class_of(batch->size);
	char **queue = batch->size <= CELL_CLASSED_MAX ? &queues[batch->kind][class] : NULL;

	cells_assert_locked();
	if (!queue || !*queue)
		return false;
	batch->slab = *queue;
	batch->is_zeroed = false;
	if (batch_take_from(batch, cell_class_get(class))) {
		struct block_meta *meta = meta_around(batch->slab);

		meta->partial &= ~meta_bit(batch->slab);
		*queue = meta->next_partial[meta_index(batch->slab)];
	}
	return true;
}

bool batch_take_slab(struct cell_batch *batch)
{
	static const uint64_t only_cell = 1;
	const struct cell_class *class =
		batch->size <= CELL_CLASSED_MAX ? cell_class_get(cell_class_of(batch->size)) : NULL;
	const struct new_slab slab = meta_make_slab(class, batch->size, batch->kind);

	if (!slab.span.size)
		return false;
	batch->slab = slab.span.start;
	batch->is_zeroed = slab.is_zeroed;
	batch->took_block = slab.took_block;
	batch->size = class ? class->size : slab.span.size;
	batch->count = class ? class->count : 1;
	if (!class) {
		batch_use(batch, &only_cell, 1);
	} else if (class->count <= batch->most) {
		batch_use(batch, class->starts, slab.span.size / CELL_WORD_SPAN);
	} else {
		batch_take_from(batch, class);
		batch_queue(meta_around(batch->slab), batch->slab);
	}
	batch->words = 0;
	return true;
}

static void *batch_build_row(const struct cell_batch *batch, bool clears)
{
	const size_t size = batch->size;
	char *const last = batch->slab + (batch->count - 1) * size;

	/* Much of so large a cell may never have been touched, or ever be. */
	if (clears && size > GC_BLOCK_SIZE)
		sparse_clear((struct span){ batch->slab, size });
	else if (clears)
		memset(batch->slab, 0, batch->count * size);
	for (char *cell = batch->slab; cell < last; cell += size)
		*(void **)cell = cell + size;
	/* The page under an untouched cell stays untouched. */
	if (!batch->is_zeroed)
		*(void **)last = NULL;
	return batch->slab;
}

static ALWAYS_INLINE void *batch_build_holes(const struct cell_batch *batch, size_t cleared)
{
	void *head, **link = &head;

	for (size_t i = 0; i < batch->words; i++) {
		char *const base = batch->slab + i * CELL_WORD_SPAN;

		for (uint64_t bits = batch->bits[i]; bits; bits &= bits - 1) {
			char *cell = base + (size_t)__builtin_ctzl(bits) * CELL_GRANULE;

			memset(cell, 0, cleared);
			*link = cell;
			link = (void **)cell;
		}
	}
	*link = NULL;
	return head;
}

void *batch_build(const struct cell_batch *batch)
{
	const bool clears = cells.kinds[batch->kind].is_cleared && !batch->is_zeroed;

	if (!batch->words)
		return batch_build_row(batch, clears);
	switch (clears ? batch->size : 0) {
	case 0:
		return batch_build_holes(batch, 0);
	case CELL_GRANULE:
		return batch_build_holes(batch, CELL_GRANULE);
	case 2 * CELL_GRANULE:
		return batch_build_holes(batch, 2 * CELL_GRANULE);
	default:
		return batch_build_holes(batch, batch->size);
	}
}

void batch_take_back(const struct cell *cell)
{
	char *const start = cell->span.start;
	char *const slab =
		address_down(start, GC_PAGE_SIZE) - cell_page(start)->back * GC_PAGE_SIZE;
	struct gc_block *block = gc_block_of(start);
	struct block_meta *meta = meta_of(block);

	ASSERT(*cell_allocated(start) & cell_bit(start));
	if (unlikely(cells.is_premarking))
		__atomic_fetch_and(cell_whites(start), ~cell_bit(start), __ATOMIC_RELAXED);
	else
		*cell_whites(start) &= ~cell_bit(start);
	*cell_allocated(start) &= ~cell_bit(start);
	meta->has_changed = true;
	block->live -= cell->span.size;
	sizing_refund(cell->span.size);
	if (cell->page.reciprocal) {
		if (!meta->is_closed && !(meta->partial & meta_bit(slab)))
			batch_queue(meta, slab);
		return;
	}
	/* A marker may be reading it. So it is left to the sweep, and brings that nearer. */
	if (cells.is_premarking) {
		cells.pacer.spent += cell->span.size;
		return;
	}
	meta_free_slab(meta, cell->span);
	if (block->is_huge)
		meta_release(block);
	else
		meta_rebin(meta);
}

void batch_take_list(void **list)
{
	struct cell cell;

	for (void **at = *list; at; at = *at) {
		if (cell_examine(at, &cell) < CELL_WHITE || cell.span.start != (char *)at)
			message_abort("the free cell %p was freed twice, or one was written to",
				      (void *)at);
		batch_take_back(&cell);
	}
	*list = NULL;
}

void batch_check(void)
{
	size_t queued = 0, partial = 0;

	for (size_t i = 0; i < cells.kind_count * CELL_CLASSES; i++) {
		for (char *slab = queues[i / CELL_CLASSES][i % CELL_CLASSES]; slab;
		     slab = meta_around(slab)->next_partial[meta_index(slab)], queued++) {
			REQUIRE(meta_around(slab)->partial & meta_bit(slab));
			REQUIRE(cell_page(slab)->kind == i / CELL_CLASSES);
			REQUIRE(cell_class_of(cell_page(slab)->granules * CELL_GRANULE) ==
				i % CELL_CLASSES);
		}
	}
	gc_for_each_block(block, &cells.blocks)
		partial += meta_of(block)->is_closed ? 0 : bits_count(meta_of(block)->partial);
	REQUIRE(queued == partial);
}
