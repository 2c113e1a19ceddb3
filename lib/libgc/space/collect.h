/* SPDX-License-Identifier: MIT */
/* Collects the conservative space. All are locked, and return false if the client forbids it. */
#ifndef FALLOW_LIBGC_SPACE_COLLECT_H
#define FALLOW_LIBGC_SPACE_COLLECT_H

#include <stdbool.h>
#include <stddef.h>

/* Of whichever kind is next, to its end. */
bool collect_run_unasked(void);

/* Makes the first try at one. False also if it cannot be made beside the program. */
bool collect_begin_premarking(void);

/* Before @size bytes are allocated: begins premarking if that is due, or takes it a step further. */
void collect_poll(size_t size);

/* For the sake of finalizers: runs or begins one, unless one is under way. */
void collect_run_pressed(void);

/* A full collection that leaves no block closed. */
bool collect_run_for_room(void);

#endif
