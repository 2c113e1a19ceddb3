/* SPDX-License-Identifier: MIT */
/* Updates the counters, and copies them into the public struct. */
#include "base/counters.h"

#include "base/compiler.h"
#include "base/threads/atomic.h"

#define FIRST_FIELD offsetof(struct fallow_stats, fresh_bytes)

_Static_assert(FIRST_FIELD + sizeof(struct counters) == sizeof(struct fallow_stats),
	       "the public struct ends with the counters, in their order");

struct counters counters;

void counter_add(enum counter counter, uint64_t amount)
{
	relaxed_add(&counters.values[counter], amount);
}

void counter_subtract(enum counter counter, uint64_t amount)
{
	relaxed_sub(&counters.values[counter], amount);
}

void counter_raise(enum counter counter, uint64_t value)
{
	relaxed_raise(&counters.values[counter], value);
}

uint64_t counter_read(enum counter counter)
{
	return relaxed_load(&counters.values[counter]);
}

void counters_reset(void)
{
	for (size_t i = 0; i < COUNTER_COUNT; i++)
		relaxed_store(&counters.values[i], 0);
}

void counters_export(const struct counters *from, struct fallow_stats *stats)
{
	uint64_t *fields = (uint64_t *)(void *)((char *)stats + FIRST_FIELD);

	for (size_t i = 0; i < COUNTER_COUNT; i++)
		fields[i] = relaxed_load(&from->values[i]);
}
