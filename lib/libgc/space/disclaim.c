// SPDX-License-Identifier: MIT
/* Disclaimers run inside the collection, with the lock held and the other threads running. */
#include "libgc/space/disclaim.h"

#include "libgc/space/resurrect.h"
#include "libgc/space/visit.h"

static struct {
	struct cell_disclaimer of[CELL_KINDS_MAX];
	struct cell_kinds all;
	struct cell_kinds needing_contents;
} disclaimers;

bool fallow_cells_set_disclaimer(unsigned int kind, struct cell_disclaimer disclaimer)
{
	if (kind >= cells.kind_count)
		return false;
	disclaimers.of[kind] = disclaimer;
	disclaimers.all.bits &= ~(1U << kind);
	disclaimers.all.bits |= (uint32_t)(disclaimer.keeps != NULL) << kind;
	disclaimers.needing_contents.bits &= ~(1U << kind);
	disclaimers.needing_contents.bits |= (uint32_t)disclaimer.needs_contents << kind;
	return true;
}

static void disclaim_keep_contents_of(struct span cell, void *resurrected)
{
	resurrect_contents(cell.start, true, resurrected);
}

void disclaim_keep_contents(struct cell_bytes *resurrected)
{
	if (disclaimers.needing_contents.bits)
		visit_kinds(disclaimers.needing_contents, CELLS_UNMARKED_ONES,
			    disclaim_keep_contents_of, resurrected);
}

/* A cell that is kept is not scanned: some of what it refers to may have been disclaimed already. */
static void disclaim_one(struct span cell, void *unused)
{
	(void)unused;
	if (cell_state(cell.start) == CELL_WHITE &&
	    disclaimers.of[cell_page(cell.start)->kind].keeps(cell.start))
		mark_keep(cell.start);
}

void disclaim_dead(void)
{
	if (disclaimers.all.bits)
		visit_kinds(disclaimers.all, CELLS_UNMARKED_ONES, disclaim_one, NULL);
}
