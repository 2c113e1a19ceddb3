/* SPDX-License-Identifier: MIT */
/*
 * The anchor: a host thread that Fallow's threads never outlive, since they would keep the process
 * alive. It holds a robust mutex, so the kernel reports its death however that comes. The supervisor
 * sleeps on that mutex's futex word, and so is woken both by requests and by the anchor's death.
 */
#ifndef FALLOW_SERVICE_ANCHOR_H
#define FALLOW_SERVICE_ANCHOR_H

#include <stdbool.h>
#include <stdint.h>

#include "base/threads/atomic.h"

/* Makes the calling thread the anchor, when there is none. Returns 0 or a negative errno. */
int anchor_take(void);

/* Does nothing unless the calling thread is the anchor. No supervisor may be running. */
void anchor_give_up(void);

/* Whether a living thread of this process is the anchor. */
bool anchor_is_held(void);
bool anchor_is_caller(void);

/* For the supervisor: sleeps while *@word is @expected and the anchor lives, until @deadline. */
void anchor_sleep(const _Atomic unsigned int *word, unsigned int expected, uint64_t deadline);

/* Wakes the supervisor after a change to that word. It takes no lock. */
void anchor_wake(void);

/* For a plug-in that is being unloaded. */
void anchor_unload(void);

#endif
