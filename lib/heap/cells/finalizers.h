/* SPDX-License-Identifier: MIT */
/* Finalizers of cells. The client runs those that are due. */
#ifndef FALLOW_HEAP_CELLS_FINALIZERS_H
#define FALLOW_HEAP_CELLS_FINALIZERS_H

#include "heap/cells/cells.h"

/* Marks every finalizer's data, and the objects of those that are due. */
void finalizers_mark_roots(enum fallow_collection kind);

/* Once all that is reachable is marked: makes the dead objects' finalizers due, and revives them. */
void finalizers_find_due(enum fallow_collection kind);

#endif
