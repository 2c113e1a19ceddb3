/* SPDX-License-Identifier: MIT */
/* The system calls that were under way at one moment, and the memory that they may still be reading into. */
#ifndef FALLOW_COLD_CALLS_H
#define FALLOW_COLD_CALLS_H

#include "base/data/span.h"

/* Makes that moment now. Until it is first called there are no such calls. */
void calls_mark(void);

/* False only if none of them can hold a page of @pages. */
bool calls_may_hold(struct span pages);

/* Whether a thread was running at the last look, so that more may be known in a moment. */
bool calls_are_in_flux(void);

void calls_reset_in_child(void);

#endif
