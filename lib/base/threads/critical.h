/* SPDX-License-Identifier: MIT */
/* Whether the calling thread is in a critical section. Signal handlers and fork need to know. */
#ifndef FALLOW_BASE_THREADS_CRITICAL_H
#define FALLOW_BASE_THREADS_CRITICAL_H

#include <stdatomic.h>
#include <stdbool.h>

#include "base/compiler.h"

/*
 * Set while this thread holds every lock for fork(). Other libraries' fork handlers may allocate
 * in that time, and must neither wait for the locks nor release them.
 */
extern THREAD_LOCAL bool lock_holding_all;

/* How many locks this thread holds or awaits. On entry only a signal handler or callback sees any. */
extern THREAD_LOCAL unsigned char critical_depth;

/* Whether the calling thread is in the middle of changing some of Fallow's state. */
static inline bool lock_any_is_held(void)
{
	return critical_depth || lock_holding_all;
}

/* A lock calls these. They also bracket unlocked work that a fork must not take for finished. */
static inline void lock_section_begin(void)
{
	critical_depth++;
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void lock_section_end(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	critical_depth--;
}

#endif
