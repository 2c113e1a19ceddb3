/* SPDX-License-Identifier: MIT */
/* Stops threads with a signal: all of them for a collection, or one for the program. */
#ifndef FALLOW_LIBGC_SPACE_SUSPEND_H
#define FALLOW_LIBGC_SPACE_SUSPEND_H

#include <stdbool.h>

/* Locked. Lets the signal reach the calling thread. A program with one thread gets no handler. */
void suspend_admit(bool has_others);

/* Locked. Whether any thread is suspended, or about to be. */
bool suspend_is_in_force(void);

#endif
