/* SPDX-License-Identifier: MIT */
/* Finalizers, which the client runs once they are due; and disclaimers, which run inside the collection. */
#ifndef FALLOW_LIBGC_SPACE_FINALIZERS_H
#define FALLOW_LIBGC_SPACE_FINALIZERS_H

#include "libgc/space/mark.h"

/* Marks the data of every finalizer that is not yet due. */
void finalizers_mark_data(enum fallow_collection kind);

/* Once all that is reachable is marked: keeps the objects whose finalizers were due already, and what disclaimers need. */
void finalizers_keep_due(struct cell_bytes *resurrected);

/* Then: makes the dead objects' finalizers due, and keeps those objects too. */
struct finalizer_counts finalizers_find_due(enum fallow_collection kind,
					    struct cell_bytes *resurrected);

/* Once nothing else can resurrect a cell: asks the disclaimers about the dead ones. */
void finalizers_disclaim(void);

void finalizers_check(void);

#endif
