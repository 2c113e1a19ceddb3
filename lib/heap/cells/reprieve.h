/* SPDX-License-Identifier: MIT */
/*
 * Marks dead cells that a finalizer or disclaimer may yet look at. They will soon be free, so the heap is not
 * sized by them: but for those on a cycle, which wait for each other for ever.
 */
#ifndef FALLOW_HEAP_CELLS_REPRIEVE_H
#define FALLOW_HEAP_CELLS_REPRIEVE_H

#include "heap/cells/mark.h"

/* Scans what has been marked so far, and adds all of it to @reprieved. */
static inline void reprieve_marked(struct mark_tally *reprieved)
{
	const struct mark_tally tally = mark_finish_late();

	reprieved->bytes += tally.bytes;
	reprieved->scanned += tally.scanned;
}

/* Does so for what the cell at @address refers to, if that is white. */
static inline void reprieve_contents(const void *address, bool self_counts,
				     struct mark_tally *reprieved)
{
	const struct mark_tally before = *reprieved;
	struct cell cell;

	if (cell_examine(address, &cell) != CELL_WHITE)
		return;
	mark_from(&cell, self_counts);
	reprieve_marked(reprieved);
	if (reprieved->bytes != before.bytes && cell_state(address) == CELL_MARKED)
		*reprieved = before;
}

#endif
