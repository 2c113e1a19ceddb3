/* SPDX-License-Identifier: MIT */
/* Stops threads with a signal. */
#ifndef FALLOW_HEAP_CELLS_SUSPEND_H
#define FALLOW_HEAP_CELLS_SUSPEND_H

#include <stdbool.h>

/* Locked. Lets the signal reach the calling thread. A program with one thread gets no handler. */
void suspend_admit(bool has_company);

#endif
