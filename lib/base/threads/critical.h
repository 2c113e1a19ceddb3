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
extern THREAD_LOCAL bool critical_holds_all_locks;

/* How many locks this thread holds or awaits. On entry only a signal handler or callback sees any. */
extern THREAD_LOCAL unsigned char critical_depth;

/* Whether the calling thread is in the middle of changing some of Fallow's state. */
static inline bool critical_is_entered(void)
{
	return critical_depth || critical_holds_all_locks;
}

/* A lock calls these. They also bracket unlocked work that a fork must not take for finished. */
static inline void critical_section_begin(void)
{
	critical_depth++;
	atomic_signal_fence(memory_order_seq_cst);
}

static inline void critical_section_end(void)
{
	atomic_signal_fence(memory_order_seq_cst);
	critical_depth--;
}

#endif
