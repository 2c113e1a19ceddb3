/* SPDX-License-Identifier: MIT */
/* Runs a function on another stack, since a host's thread or coroutine may have little left. */
#ifndef FALLOW_BASE_THREADS_SCRATCH_STACK_H
#define FALLOW_BASE_THREADS_SCRATCH_STACK_H

#include "base/compiler.h"

#define SCRATCH_STACK_SIZE (64 * KIB)

/* Makes no system call. @stack_end is aligned to 16 bytes. */
void scratch_stack_call(void *argument, void (*function)(void *argument), void *stack_end);

/*
 * Runs @function on a stack of that size, with signals blocked: a collector that stopped the thread
 * there would scan the wrong stack. So @function must not wait for another thread, and no late filter
 * may have arrived. Returns a negative errno, without the call, if there is no memory.
 */
int scratch_stack_run(void (*function)(void *argument), void *argument);

#endif
