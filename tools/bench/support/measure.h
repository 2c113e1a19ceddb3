/* SPDX-License-Identifier: MIT */
/* Figures that a workload takes of itself, and how they reach `fallowctl compare`. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdint.h>
#include <time.h>

static inline int64_t measure_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Exact, and taken without a call to the allocator, which might choose that moment to purge. */
double measure_resident_mib(void);

/* Likewise, but a page that is mapped twice counts once. */
double measure_proportional_mib(void);

/* Likewise, but without the pages of files and of shared memory. */
double measure_anonymous_mib(void);

/* Adds or replaces a metric of this run. Outside `fallowctl compare` it goes to stdout. */
void measure_report(const char *metric, double value);

#endif
