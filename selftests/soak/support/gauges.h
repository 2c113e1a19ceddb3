/* SPDX-License-Identifier: MIT */
/* What the process holds between rounds, which must not grow. */
#ifndef SELFTESTS_SOAK_GAUGES_H
#define SELFTESTS_SOAK_GAUGES_H

#include <stddef.h>

/* A run is read in this many periods. The first is for warming up. */
#define GAUGES_PERIODS 5

void gauges_read(size_t period);

/* Prints each period's means, and compares the last with the second. */
void gauges_expect_flat(void);

#endif
