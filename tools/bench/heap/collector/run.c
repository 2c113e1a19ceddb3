// SPDX-License-Identifier: MIT
/* Times a heap workload. */
#include "run.h"

#include "tools/bench/support/measure.h"
#include "tools/bench/support/workload.h"

static int64_t wall_start, cpu_start;

void run_start(const char *limit_mib)
{
	collector_start(workload_number(limit_mib, 1, UINT32_MAX) * MIB);
	cpu_start = measure_ns(CLOCK_PROCESS_CPUTIME_ID);
	wall_start = measure_ns(CLOCK_MONOTONIC);
}

int64_t run_finish(void)
{
	int64_t wall = measure_ns(CLOCK_MONOTONIC) - wall_start;
	int64_t cpu = measure_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_start;

	measure_report("wall_s", (double)wall / 1e9);
	measure_report("cpu_s", (double)cpu / 1e9);
	measure_report("max_pause_ms", (double)collector_finish() / 1e6);
	return wall;
}
