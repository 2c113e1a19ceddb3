/* SPDX-License-Identifier: MIT */
/* The names that a runtime gives its generated code in /tmp/perf-PID.map. */
#ifndef FALLOW_DUMP_PERF_MAP_H
#define FALLOW_DUMP_PERF_MAP_H

#include <stdio.h>

#include "dump/process.h"

#define PERF_MAPS_MAX 3

/* A process's map, and then those of the ancestors whose code it has inherited. Zeros are none. */
struct perf_maps {
	FILE *files[PERF_MAPS_MAX];
};

void perf_maps_open(struct perf_maps *maps, const struct process *process);
void perf_maps_close(struct perf_maps *maps);

/* Where entries overlap, the one that is visited later is the true one. */
void perf_maps_visit(const struct perf_maps *maps,
		     void (*visit)(struct span code, const char *name, void *data), void *data);

#endif
