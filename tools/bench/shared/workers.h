/* SPDX-License-Identifier: MIT */
/* The threads of a workload that runs on a collector. */
#ifndef BENCH_SHARED_WORKERS_H
#define BENCH_SHARED_WORKERS_H

#include <stddef.h>

/* Runs @work on so many @threads, of which the caller is number 0. Returns the sum of its results. */
size_t workers_run(size_t (*work)(size_t index, size_t threads), size_t threads);

#endif
