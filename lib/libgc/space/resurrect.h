/* SPDX-License-Identifier: MIT */
/*
 * Marks dead cells that a finalizer or disclaimer may yet look at. They will soon be free, so the heap is not
 * sized by them: except by those on a cycle, which wait for each other for ever.
 */
#ifndef FALLOW_LIBGC_SPACE_RESURRECT_H
#define FALLOW_LIBGC_SPACE_RESURRECT_H

#include "libgc/space/mark.h"

/* Scans what has been marked so far, and adds all of it to @resurrected. */
static inline void resurrect_marked(struct cell_bytes *resurrected)
{
	const struct cell_bytes counts = mark_finish_late();

	resurrected->bytes += counts.bytes;
	resurrected->scanned += counts.scanned;
}

/* Does so for what the cell at @address refers to, if that is white. */
static inline void resurrect_contents(const void *address, bool self_counts,
				      struct cell_bytes *resurrected)
{
	const struct cell_bytes before = *resurrected;
	struct cell cell;

	if (cell_examine(address, &cell) != CELL_WHITE)
		return;
	mark_from(&cell, self_counts);
	resurrect_marked(resurrected);
	if (resurrected->bytes != before.bytes && cell_state(address) == CELL_MARKED)
		*resurrected = before;
}

#endif
