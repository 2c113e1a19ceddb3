/* SPDX-License-Identifier: MIT */
/* How near the process is to its cgroups' memory limits, as the cold service sees it. */
#ifndef FALLOW_COLD_PRESSURE_H
#define FALLOW_COLD_PRESSURE_H

#include "base/compiler.h"

enum cold_pressure {
	COLD_PRESSURE_NONE,
	COLD_PRESSURE_NEAR,	/* pages go without waiting for the delay */
	COLD_PRESSURE_CRITICAL, /* and before any other comes back */
};

/* It reads the cgroups' files if enough time has passed, or enough pages have come or gone. */
enum cold_pressure cold_pressure(void);

/* When it will next want to, by clock_now(). */
uint64_t cold_pressure_next_look(void);

/* A larger heap keeps further from the limit. */
void cold_pressure_note_heap(size_t size);

#endif
