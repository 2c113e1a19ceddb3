/* SPDX-License-Identifier: MIT */
/* For a service thread that has much to lose by a failure, which may only be passing. */
#ifndef FALLOW_BASE_KERNEL_RETRY_H
#define FALLOW_BASE_KERNEL_RETRY_H

#include "base/kernel/clock.h"

#define RETRY_TRIES 64

/* Whether to make another try after @tries have failed. If so, it has paused. */
static inline bool retry_after(unsigned int tries)
{
	if (tries >= RETRY_TRIES)
		return false;
	clock_sleep(100 * MICROSECOND * tries);
	return true;
}

#endif
