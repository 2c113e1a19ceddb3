// SPDX-License-Identifier: MIT
/* The mix of sizes that the small-object workloads share. */
#include "object.h"

uint16_t object_sizes[OBJECT_SIZE_CHOICES];

/* Most of a program's objects are nodes and short strings, and a few are buffers. */
static const struct size_band {
	uint32_t per_thousand;
	uint16_t least;
	uint16_t most;
} size_bands[] = {
	{ 350, 16, 32 },   { 300, 33, 64 },   { 200, 65, 128 },
	{ 100, 129, 256 }, { 45, 257, 1024 }, { 5, 1025, 8192 },
};

void object_choose_sizes(void)
{
	uint64_t random = 1;

	for (size_t i = 0; i < OBJECT_SIZE_CHOICES; i++) {
		uint32_t rank = (uint32_t)(i * 1000 / OBJECT_SIZE_CHOICES);
		const struct size_band *band = size_bands;
		uint32_t width;

		for (; rank >= band->per_thousand; band++)
			rank -= band->per_thousand;
		width = band->most - band->least + 1U;
		object_sizes[i] = (uint16_t)(band->least + workload_random_below(&random, width));
	}
}

void object_check_balance(uint64_t balance)
{
	if (balance)
		workload_fail("the objects freed were not the objects made");
}
