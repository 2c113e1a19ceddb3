/* SPDX-License-Identifier: MIT */
/* The patrol goes round the heap, starting probes and freezing what they still hold after the delay. */
#ifndef FALLOW_COLD_PATROL_H
#define FALLOW_COLD_PATROL_H

#include <stdint.h>

void patrol_init(void);

/* Does a little, unless it is not yet time. Returns when to call it again, by clock_now(). */
uint64_t patrol_step(void);

#endif
