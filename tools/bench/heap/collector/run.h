/* SPDX-License-Identifier: MIT */
/* The start and the end of a heap workload's timed part. */
#ifndef BENCH_COLLECTOR_RUN_H
#define BENCH_COLLECTOR_RUN_H

#include <stddef.h>
#include <stdint.h>

/* Makes a heap of @limit_mib, which is an argument of the program, and starts the clocks. */
void run_start(const char *limit_mib);

/* Reports wall_s, cpu_s and max_pause_ms, and returns the wall time in nanoseconds. */
int64_t run_finish(void);

/* The back end's part in these. collector_finish() returns the longest pause in nanoseconds. */
void collector_start(size_t limit);
int64_t collector_finish(void);

#endif
