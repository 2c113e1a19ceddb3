/* SPDX-License-Identifier: MIT */
/* Retries with back-off, for a service thread that cannot afford to give up on a transient error. */
#ifndef FALLOW_BASE_KERNEL_RETRY_H
#define FALLOW_BASE_KERNEL_RETRY_H

#include "base/kernel/clock.h"

#define RETRY_TRIES 64

/* Sleeps and returns true if another try should follow @tries failed ones. */
static inline bool retry_after(unsigned int tries)
{
	if (tries >= RETRY_TRIES)
		return false;
	clock_sleep(100 * MICROSECOND * tries);
	return true;
}

#endif
