/* SPDX-License-Identifier: MIT */
/* Sweeping is lazy: a block's free cells are touched only when a thread is about to use them. */
#include "heap/cells/supply.h"

#include <string.h>

#include "base/message.h"
#include "heap/cells/pace.h"
#include "heap/dirty.h"
#include "region/sparse.h"

/* The blocks that have free cells, linked through their plots. */
static char *queues[CELL_KINDS_MAX][CELL_CLASSES];

static void supply_queue(struct plot *plot, char *block)
{
	const struct leaf leaf = *cell_leaf(block);
	char **queue = &queues[leaf.kind][cell_class_of(leaf.granules * CELL_GRANULE)];

	plot->holed |= plot_bit(block);
	plot->next_holed[plot_index(block)] = *queue;
	*queue = block;
}

void supply_forget(void)
{
	memset(queues, 0, cells.kind_count * sizeof(queues[0]));
}

void supply_queue_plot(struct plot *plot)
{
	/* From the last, so that they are used in rising order. */
	for (uint64_t rest = plot->is_closed ? 0 : plot->holed; rest;) {
		const uint64_t last = UINT64_C(1) << size_log2(rest);

		supply_queue(plot, plot_first(plot, last));
		rest ^= last;
	}
}

static void supply_use(const struct cell_claim *claim, const uint64_t *bits, size_t words)
{
	const struct cell_kind *kind = &cells.kinds[claim->kind];
	uint64_t *whites = cell_whites(claim->block), *uses = cell_uses(claim->block);
	struct plot *plot = plot_around(claim->block);

	for (size_t i = 0; i < words; i++) {
		uses[i] |= bits[i];
		whites[i] |= kind->is_rooted ? 0 : bits[i];
	}
	if (kind->is_rooted && kind->scan != CELL_SCAN_NOTHING)
		plot->aged |= plot_bit(claim->block);
	plot->has_changed = true;
	tract_of(claim->block)->live += claim->count * claim->size;
	pace_spend(claim->count * claim->size);
}

/* Returns whether it has left none. */
static bool supply_claim_from(struct cell_claim *claim, const struct cell_class *class)
{
	const uint64_t *uses = cell_uses(claim->block);
	bool took_all = true;

	claim->size = class->size;
	claim->count = 0;
	claim->words = class->leaves * LEAF_SIZE / CELL_WORD_SPAN;
	for (size_t i = 0; i < claim->words; i++) {
		uint64_t bits = class->starts[i] & ~uses[i];

		claim->count += bits_count(bits);
		for (; unlikely(claim->count > claim->most); claim->count--, took_all = false)
			bits ^= UINT64_C(1) << size_log2(bits);
		claim->bits[i] = bits;
	}
	supply_use(claim, claim->bits, claim->words);
	return took_all;
}

bool supply_claim_holes(struct cell_claim *claim)
{
	const size_t class = cell_class_of(claim->size);
	char **queue = claim->size <= CELL_CLASSED_MAX ? &queues[claim->kind][class] : NULL;

	if (!queue || !*queue)
		return false;
	claim->block = *queue;
	claim->is_zeroed = false;
	if (supply_claim_from(claim, cell_class_get(class))) {
		struct plot *plot = plot_around(claim->block);

		plot->holed &= ~plot_bit(claim->block);
		*queue = plot->next_holed[plot_index(claim->block)];
	}
	return true;
}

bool supply_claim_block(struct cell_claim *claim)
{
	static const uint64_t only_cell = 1;
	const struct cell_class *class =
		claim->size <= CELL_CLASSED_MAX ? cell_class_get(cell_class_of(claim->size)) : NULL;
	const struct new_block block = plots_make_block(class, claim->size, claim->kind);

	if (!block.span.size)
		return false;
	claim->block = block.span.start;
	claim->is_zeroed = block.is_zeroed;
	claim->took_tract = block.took_tract;
	claim->size = class ? class->size : block.span.size;
	claim->count = class ? class->count : 1;
	if (!class) {
		supply_use(claim, &only_cell, 1);
	} else if (class->count <= claim->most) {
		supply_use(claim, class->starts, block.span.size / CELL_WORD_SPAN);
	} else {
		supply_claim_from(claim, class);
		supply_queue(plot_around(claim->block), claim->block);
	}
	claim->words = 0;
	return true;
}

static void *supply_build_row(const struct cell_claim *claim, bool clears)
{
	const size_t size = claim->size;
	char *const last = claim->block + (claim->count - 1) * size;

	/* Much of so large a cell may never have been touched, or ever be. */
	if (clears && size > TRACT_SIZE)
		sparse_clear((struct span){ claim->block, size });
	else if (clears)
		memset(claim->block, 0, claim->count * size);
	for (char *cell = claim->block; cell < last; cell += size)
		*(void **)cell = cell + size;
	/* The page under an untouched cell stays untouched. */
	if (!claim->is_zeroed)
		*(void **)last = NULL;
	return claim->block;
}

static ALWAYS_INLINE void *supply_build_holes(const struct cell_claim *claim, size_t cleared)
{
	void *head, **link = &head;

	for (size_t i = 0; i < claim->words; i++) {
		char *const base = claim->block + i * CELL_WORD_SPAN;

		for (uint64_t bits = claim->bits[i]; bits; bits &= bits - 1) {
			char *cell = base + (size_t)__builtin_ctzl(bits) * CELL_GRANULE;

			memset(cell, 0, cleared);
			*link = cell;
			link = (void **)cell;
		}
	}
	*link = NULL;
	return head;
}

void *supply_build(const struct cell_claim *claim)
{
	const bool clears = cells.kinds[claim->kind].is_cleared && !claim->is_zeroed;

	if (!claim->words)
		return supply_build_row(claim, clears);
	switch (clears ? claim->size : 0) {
	case 0:
		return supply_build_holes(claim, 0);
	case CELL_GRANULE:
		return supply_build_holes(claim, CELL_GRANULE);
	case 2 * CELL_GRANULE:
		return supply_build_holes(claim, 2 * CELL_GRANULE);
	default:
		return supply_build_holes(claim, claim->size);
	}
}

void supply_take_back(const struct cell *cell)
{
	char *const start = cell->span.start;
	char *const block = address_down(start, LEAF_SIZE) - cell_leaf(start)->back * LEAF_SIZE;
	struct tract *tract = tract_of(start);
	struct plot *plot = plot_of(tract);

	*cell_whites(start) &= ~cell_bit(start);
	*cell_uses(start) &= ~cell_bit(start);
	plot->has_changed = true;
	tract->live -= cell->span.size;
	pace_refund(cell->span.size);
	if (cell->leaf.reciprocal) {
		if (!plot->is_closed && !(plot->holed & plot_bit(block)))
			supply_queue(plot, block);
		return;
	}
	plot_free_block(plot, cell->span);
	if (!tract->is_huge) {
		plot_rebin(plot);
		return;
	}
	if (tract->is_tracked)
		dirty_check_tracker(cells.heap);
	plot_release(tract);
}

void supply_take_list(void **list)
{
	struct cell cell;

	for (void **at = *list; at; at = *at) {
		if (cell_examine(at, &cell) < CELL_WHITE || cell.span.start != (char *)at)
			message_abort("the free cell %p was freed twice, or one was written to",
				      (void *)at);
		supply_take_back(&cell);
	}
	*list = NULL;
}
