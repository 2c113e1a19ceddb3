/* SPDX-License-Identifier: MIT */
/* Walks the cells by their marks. */
#ifndef FALLOW_LIBGC_SPACE_VISIT_H
#define FALLOW_LIBGC_SPACE_VISIT_H

#include "libgc/space/cells.h"

/* A bit for each kind. */
struct cell_kinds {
	uint32_t bits;
};

_Static_assert(CELL_KINDS_MAX <= 32, "every kind has a bit");

/* Locked. A cell that @visit marks meanwhile may still be visited as unmarked. */
void visit_kinds(struct cell_kinds kinds, enum cells_selection selection, cells_visitor *visit,
		 void *data);

#endif
