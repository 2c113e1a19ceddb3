// SPDX-License-Identifier: MIT
/* Runs the map workload flat out. */
#include <stdio.h>

#include "tools/bench/heap/collector/collector.h"
#include "tools/bench/shared/buckets.h"

int main(int argc, char **argv)
{
	size_t entries, steps;

	workload_expect_arguments(argc, 4, "local|shared LIMIT_MIB ENTRIES STEPS");
	entries = workload_number(argv[3], 32 * KIB, INT32_MAX);
	steps = workload_number(argv[4], 0, UINT32_MAX);
	run_start_in(argv[2], argv[1]);

	buckets_create(entries);
	buckets_step(0, steps);
	run_finish();
	collector_report_live();
	printf("%zu steps\n", steps);
	return 0;
}
