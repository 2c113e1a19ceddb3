/* SPDX-License-Identifier: MIT */
/* Finalizers of cells. The client runs those that are due. */
#ifndef FALLOW_LIBGC_SPACE_FINALIZERS_H
#define FALLOW_LIBGC_SPACE_FINALIZERS_H

#include "libgc/space/mark.h"

/* Marks the data of every finalizer that is not yet due. */
void finalizers_mark_data(enum fallow_collection kind);

/* Once all that is reachable is marked: keeps the objects of those that were due already. */
void finalizers_keep_due(struct cell_bytes *resurrected);

/* Then: makes the dead objects' finalizers due, and keeps those objects too. */
struct finalizer_counts finalizers_find_due(enum fallow_collection kind,
					    struct cell_bytes *resurrected);

void finalizers_check(void);

#endif
