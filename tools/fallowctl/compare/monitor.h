/* SPDX-License-Identifier: MIT */
/* Measures one run of a command, with every process that it starts. */
#ifndef FALLOWCTL_COMPARE_MONITOR_H
#define FALLOWCTL_COMPARE_MONITOR_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct monitor_plan {
	bool samples_pss;
	/* Unless this is 0, a run is measured and ended once its processes have been idle for so long. */
	uint64_t idle_time;
};

struct outcome {
	int status; /* the command's wait status, or 0 if the monitor ended it */
	double wall_seconds;
	double cpu_seconds;
	size_t peak_rss_bytes; /* of the largest process */
	/* These are of all the processes together, and NaN if there is no figure. */
	double peak_pss_bytes;
	double idle_pss_bytes;
};

struct monitor;

/* Starts the clock. child_start() comes next. */
struct monitor *monitor_begin(const struct monitor_plan *plan);

/* Waits for the run to end, and frees @monitor. */
struct outcome monitor_await(struct monitor *monitor, pid_t child);

#endif
