/* SPDX-License-Identifier: MIT */
/* Keeps the host's signal handlers out of work that a fork or a change of privileges must not cut. */
#ifndef FALLOW_BASE_THREADS_SIGNALS_H
#define FALLOW_BASE_THREADS_SIGNALS_H

#include <stdbool.h>

#include "base/compiler.h"

struct held_signals {
	bool are_held;
	uint64_t mask_before;
};

/*
 * Blocks every signal if the host has one thread, which is when its handlers may fork. With more, a
 * collector may be stopping this one by a signal. Under a new filter it does nothing either.
 */
struct held_signals signals_hold(void);
void signals_release(struct held_signals held);

/*
 * Whether the caller may be in a signal's handler: one whose signal is blocked, or one that blocks nothing.
 * The interrupted code may be in the middle of any allocator, or of the C library's code for threads.
 */
bool signals_may_be_handling(void);

#endif
