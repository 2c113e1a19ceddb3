/* SPDX-License-Identifier: MIT */
/* Asks the disclaimers about their kinds' dead cells. */
#ifndef FALLOW_LIBGC_SPACE_DISCLAIM_H
#define FALLOW_LIBGC_SPACE_DISCLAIM_H

#include "libgc/space/mark.h"

/* Once all that is reachable is marked: keeps what the disclaimers will need. */
void disclaim_keep_contents(struct cell_bytes *resurrected);

/* Once nothing else can revive a cell. */
void disclaim_dead(void);

#endif
