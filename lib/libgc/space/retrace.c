/* SPDX-License-Identifier: MIT */
/*
 * This stop has scanned the roots. So marking afresh could reach a white cell only from a marked one, and it
 * is enough to read each of those once more. That uses no work list and no record of written pages.
 */
#include "libgc/space/retrace.h"

#include "libgc/space/meta.h"

/* A stale word may have been scanned while its cell was free, and need not keep the cell's next object. */
static bool cell_retrace_is_missed(const void *word)
{
	struct cell cell;

	if (cell_examine(word, &cell) != CELL_WHITE)
		return false;
	return !(meta_around(cell.span.start)->refilled &
		 meta_bit(cell_slab_around(cell.span.start).span.start));
}

/* The collecting thread may be on a coroutine's stack, to which it has written since that was scanned. */
static void cell_retrace_cell(struct span cell)
{
	if (span_contains(cell, __builtin_frame_address(0)))
		return;
	for (void **word = (void **)cell.start; (char *)word < span_end(cell); word++) {
		if (cell_retrace_is_missed(*word))
			message_abort(
				"marking beside the program has not reached the object at %p, which the one at %p refers to",
				*word, (void *)cell.start);
	}
}

/* Callbacks run only in stops. A cached cell is marked unread, and unless its kind is cleared it holds anything. */
static void cell_retrace_slab(const struct cell_slab *slab)
{
	if (slab->page.scan != CELL_SCAN_WORDS || !cells.kinds[slab->page.kind].is_cleared)
		return;
	for (size_t i = 0; i < slab->cell_count; i++) {
		char *const start = slab->span.start + i * slab->cell_size;

		if (cell_state(start) == CELL_MARKED)
			cell_retrace_cell((struct span){ start, slab->cell_size });
	}
}

void cell_retrace_check_marks(void)
{
	/* The program may have marked a cell in order to have it left unread. */
	if (cells.client_changes_marks)
		return;
	gc_for_each_block(block, &cells.blocks) {
		const struct block_meta *meta = meta_of(block);

		for (uint64_t rest = meta->slabs; rest; rest &= rest - 1) {
			const struct cell_slab slab = cell_slab_around(meta_first(meta, rest));

			cell_retrace_slab(&slab);
		}
	}
}
