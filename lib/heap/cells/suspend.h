/* SPDX-License-Identifier: MIT */
/* Stops threads with a signal. */
#ifndef FALLOW_HEAP_CELLS_SUSPEND_H
#define FALLOW_HEAP_CELLS_SUSPEND_H

#include "base/threads/atomic.h"
#include "heap/cells/mutator.h"

/* Locked. Lets the signal reach the calling thread. A program with one thread gets no handler. */
void suspend_admit(bool has_company);

/* Locked. Whether any thread is suspended, or about to be. */
bool suspend_is_in_force(void);

COLD void suspend_self(void);

/* Before a thread takes the lock: it may have been asked to suspend itself. */
static inline void suspend_poll(void)
{
	const struct mutator *self = mutator_current();

	if (self && unlikely(relaxed_load(&self->suspension) == SUSPENSION_WANTED))
		suspend_self();
}

#endif
