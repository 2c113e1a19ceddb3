/* SPDX-License-Identifier: MIT */
/* Collects the conservative space. Both are locked, and return false if the client forbids it. */
#ifndef FALLOW_LIBGC_SPACE_COLLECT_H
#define FALLOW_LIBGC_SPACE_COLLECT_H

#include <stdbool.h>

/* Of whichever kind is next. */
bool collect_run_unasked(void);

/* A full collection that leaves no block closed. */
bool collect_run_for_room(void);

#endif
