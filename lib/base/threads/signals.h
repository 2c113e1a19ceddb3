/* SPDX-License-Identifier: MIT */
/* Keeps the host's signal handlers from forking, or changing privileges, in the middle of some work. */
#ifndef FALLOW_BASE_THREADS_SIGNALS_H
#define FALLOW_BASE_THREADS_SIGNALS_H

#include <stdbool.h>

#include "base/compiler.h"

struct held_signals {
	bool are_held;
	uint64_t mask_before;
};

/*
 * Blocks every signal if the host has one thread, which is when its handlers may fork. With more
 * threads it does nothing, since a collector may be stopping this one by a signal; nor under a late
 * filter.
 */
struct held_signals signals_hold(void);
void signals_release(struct held_signals held);

/*
 * Whether the caller may be in a signal handler: a handled signal is blocked, or has SA_NODEFER. The
 * interrupted code may then be inside any allocator, or the C library's code for threads.
 */
bool signals_may_be_handling(void);

#endif
