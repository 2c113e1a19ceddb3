/* SPDX-License-Identifier: MIT */
/* Asks the disclaimers about their kinds' dead cells. */
#ifndef FALLOW_HEAP_CELLS_DISCLAIM_H
#define FALLOW_HEAP_CELLS_DISCLAIM_H

#include "heap/cells/mark.h"

/* Once all that is reachable is marked: keeps what the disclaimers will need. */
void disclaim_keep_contents(struct mark_tally *reprieved);

/* Once nothing else can revive a cell. */
void disclaim_dead(void);

#endif
