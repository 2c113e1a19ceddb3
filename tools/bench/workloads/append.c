// SPDX-License-Identifier: MIT
/* Many buffers take turns to grow by a page, through realloc, and each new page is filled. */
#include <stdlib.h>
#include <string.h>

#include "tools/bench/support/workload.h"

#define BUFFERS 200
#define STEP (4 * KIB)

static uint8_t filler(size_t buffer, size_t step)
{
	return (uint8_t)(buffer + step * 7);
}

int main(int argc, char **argv)
{
	static uint8_t *buffers[BUFFERS];
	size_t steps;

	workload_expect_arguments(argc, 1, "TOTAL-MIB");
	steps = workload_number(argv[1], 1, SIZE_MAX / MIB) * MIB / BUFFERS / STEP;

	for (size_t step = 0; step < steps; step++) {
		size_t size = (step + 1) * STEP;

		for (size_t i = 0; i < BUFFERS; i++) {
			buffers[i] = workload_allocated(realloc(buffers[i], size), size);
			memset(buffers[i] + step * STEP, filler(i, step), STEP);
		}
	}
	for (size_t i = 0; i < BUFFERS; i++) {
		for (size_t step = 0; step < steps; step++) {
			if (buffers[i][step * STEP] != filler(i, step))
				workload_fail("step %zu of buffer %zu has changed", step, i);
		}
		free(buffers[i]);
	}
	return 0;
}
