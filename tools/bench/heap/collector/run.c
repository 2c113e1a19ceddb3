// SPDX-License-Identifier: MIT
/* Times a heap workload. */
#include "run.h"

#include <string.h>

#include "tools/bench/support/measure.h"
#include "tools/bench/support/workload.h"

static int64_t wall_start, cpu_start;

static enum run_mode run_find_mode(const char *name)
{
	if (!strcmp(name, "local"))
		return RUN_LOCAL;
	if (!strcmp(name, "shared"))
		return RUN_SHARED;
	if (!strcmp(name, "barrier-free"))
		return RUN_BARRIER_FREE;
	workload_fail("'%s' is not local, shared or barrier-free", name);
}

void run_start(const char *limit_mib)
{
	run_start_in(limit_mib, "local");
}

enum run_mode run_start_in(const char *limit_mib, const char *mode)
{
	enum run_mode found = run_find_mode(mode);

	collector_start(workload_number(limit_mib, 0, UINT32_MAX) * MIB, found);
	run_restart();
	return found;
}

void run_restart(void)
{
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
