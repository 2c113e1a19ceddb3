/* SPDX-License-Identifier: MIT */
/* The start and the end of a heap workload's timed part. */
#ifndef BENCH_COLLECTOR_RUN_H
#define BENCH_COLLECTOR_RUN_H

#include <stddef.h>
#include <stdint.h>

/* libgc has one heap for all threads and no barrier, whatever the mode. */
enum run_mode {
	RUN_LOCAL,
	RUN_SHARED,
	RUN_BARRIER_FREE,
};

/* Makes a heap of @limit_mib, which is an argument of the program and 0 for no limit, and starts the clocks. */
void run_start(const char *limit_mib);

/* Likewise, in the mode called @mode: local, shared or barrier-free. Returns that mode. */
enum run_mode run_start_in(const char *limit_mib, const char *mode);

/* Starts the clocks again, to leave out what came before. max_pause_ms still covers it. */
void run_restart(void);

/* Reports wall_s, cpu_s and max_pause_ms, and returns the wall time in nanoseconds. */
int64_t run_finish(void);

/* The back end's part in these. collector_finish() returns the longest pause in nanoseconds. */
void collector_start(size_t limit, enum run_mode mode);
int64_t collector_finish(void);

/* Bracket a further thread's work. Unless the heap is shared, it gets another like it. */
void collector_enter(size_t index);
void collector_leave(size_t index);

/* Calls @function, which may wait, so that collections go on without this thread. */
void collector_wait(void (*function)(void *data), void *data);

#endif
