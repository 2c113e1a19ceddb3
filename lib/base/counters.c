/* SPDX-License-Identifier: MIT */
/* Running totals. */
#include "base/counters.h"

#include "base/atomic.h"
#include "base/compiler.h"

static _Atomic uint64_t counters[COUNTER_COUNT];

void counter_add(enum counter counter, uint64_t amount)
{
	relaxed_add(&counters[counter], amount);
}

uint64_t counter_read(enum counter counter)
{
	return relaxed_load(&counters[counter]);
}

void counters_reset(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		relaxed_store(&counters[i], 0);
}
