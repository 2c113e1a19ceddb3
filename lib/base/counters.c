/* SPDX-License-Identifier: MIT */
/* Resets the counters, and copies them into the public struct. */
#include "base/counters.h"

#include "base/compiler.h"

#define FIRST_FIELD offsetof(struct fallow_stats, fresh_bytes)

_Static_assert(FIRST_FIELD + sizeof(struct counters) == sizeof(struct fallow_stats),
	       "the public struct ends with the counters, in their order");

struct counters counters;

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
