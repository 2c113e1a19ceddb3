/* SPDX-License-Identifier: MIT */
/* One reading of a running process's figures, and the three ways to print it. */
#ifndef FALLOWCTL_INSPECT_PROCESS_H
#define FALLOWCTL_INSPECT_PROCESS_H

#include <fallow/stats.h>

#include "region/adoption.h"

struct process_stats {
	pid_t pid;
	struct fallow_stats stats;
	struct fallow_usage *usages;
	size_t usage_count;
	struct adoption_control cold;
};

/* Whatever it returns, process_stats_free() must follow. */
int process_stats_read(struct process_stats *process, pid_t pid, struct fallow_error *error);
void process_stats_free(struct process_stats *process);

void process_stats_print_cold(const struct process_stats *process);

/* After a trim: why the rest is resident. */
void process_stats_print_staying(const struct process_stats *process);

void process_stats_print_text(const struct process_stats *process);

/* On one line. */
void process_stats_print_json(const struct process_stats *process);
void process_stats_print_openmetrics(const struct process_stats *process);

#endif
