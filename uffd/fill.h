/* SPDX-License-Identifier: MIT */
/* The queue of units that the worker is to fill with zeros ahead of the program. */
#ifndef FALLOW_UFFD_FILL_H
#define FALLOW_UFFD_FILL_H

#include "base/span.h"

void fill_init(void);
void fill_finish(void);

/* Leaves @units to the kernel's faults if there is no core, memory or queue space to spare. */
void fill_add(struct span units);
void fill_forget(struct span span);

/* Fills one unit. Returns false if there was none. */
bool fill_step(void);

#endif
