/* SPDX-License-Identifier: MIT */
/* One reading of a running process's figures, and the three ways to print it. */
#ifndef FALLOWCTL_INSPECT_PROCESS_H
#define FALLOWCTL_INSPECT_PROCESS_H

#include <fallow/stats.h>

struct process {
	pid_t pid;
	struct fallow_stats stats;
	struct fallow_usage *usages;
	size_t usage_count;
};

/* Whatever it returns, process_free() must follow. */
int process_read(struct process *process, pid_t pid, struct fallow_error *error);
void process_free(struct process *process);

void process_print_cold(const struct process *process);
void process_print_text(const struct process *process);

/* On one line. */
void process_print_json(const struct process *process);
void process_print_openmetrics(const struct process *process);

#endif
