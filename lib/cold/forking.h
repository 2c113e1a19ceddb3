/* SPDX-License-Identifier: MIT */
/* Takes cold pages through a fork. fork() needs nothing of a preload, but its kin run no handlers. */
#ifndef FALLOW_COLD_FORKING_H
#define FALLOW_COLD_FORKING_H

#include <stdbool.h>

#include "base/compiler.h"

/*
 * These bracket a call that makes a child with memory of its own, by clone()'s @flags. Unless it is NULL, @stack is where the
 * child's begins. Both sides call the second, and the child has every page when that returns.
 */
PRIVATE_API void fallow_cold_begin_raw_fork(unsigned long flags, const void *stack);
PRIVATE_API void fallow_cold_end_raw_fork(bool is_child);

#endif
