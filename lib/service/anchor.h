/* SPDX-License-Identifier: MIT */
/*
 * The anchor: a thread of the host's that Fallow's threads never outlive, since they would keep the
 * process alive. It holds a robust mutex, so the kernel tells of its death however that comes. The
 * supervisor sleeps on that mutex's word, which is therefore also its bell.
 */
#ifndef FALLOW_SERVICE_ANCHOR_H
#define FALLOW_SERVICE_ANCHOR_H

#include <stdbool.h>
#include <stdint.h>

#include "base/threads/atomic.h"

/* Makes the calling thread the anchor. There is no other and no supervisor. Returns 0 or a negative errno. */
int anchor_take(void);

/* Ends the calling thread's turn, if it is the anchor. There is no supervisor. */
void anchor_give_up(void);

/* Whether a living thread of this process is the anchor. */
bool anchor_is_held(void);
bool anchor_is_caller(void);

/* The supervisor's: sleeps while *@word is @expected and the anchor lives, until @deadline or a ring. */
void anchor_sleep(const _Atomic unsigned int *word, unsigned int expected, uint64_t deadline);

/* Follows a change to that word. It takes no lock. */
void anchor_ring(void);

/* For a plug-in that is being unloaded. */
void anchor_unload(void);

#endif
