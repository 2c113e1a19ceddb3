/* SPDX-License-Identifier: MIT */
/* Finalizers of cells. The client runs those that are due. */
#ifndef FALLOW_HEAP_CELLS_FINALIZERS_H
#define FALLOW_HEAP_CELLS_FINALIZERS_H

#include "heap/cells/mark.h"

/* Marks the data of every finalizer that is not yet due. */
void finalizers_mark_data(enum fallow_collection kind);

/* Once all that is reachable is marked: keeps the objects of those that were due already. */
void finalizers_keep_due(struct mark_tally *reprieved);

struct finalizers_census {
	size_t dead;
	size_t due; /* of those. The rest wait for others. */
};

/* Then: makes the dead objects' finalizers due, and keeps those objects too. */
struct finalizers_census finalizers_find_due(enum fallow_collection kind,
					     struct mark_tally *reprieved);

#endif
