/* SPDX-License-Identifier: MIT */
/* One reading of a running process's figures. */
#ifndef FALLOWCTL_INSPECT_PROCESS_H
#define FALLOWCTL_INSPECT_PROCESS_H

#include <stdio.h>

#include <fallow/stats.h>

#include "region/adoption.h"
#include "tools/fallowctl/inspect/task.h"

struct process_stats {
	struct task task;
	int memory_result; /* the kernel's figures are there if this is 0 */
	struct task_memory memory;
	int result; /* likewise for Fallow's, which are the rest */
	struct fallow_stats stats;
	struct fallow_usage *usages; /* kind by kind */
	size_t usage_count;
	struct adoption_control cold;
};

/* Returns @process->result. Whatever that is, process_stats_free() must follow. */
int process_stats_read(struct process_stats *process, pid_t pid, struct fallow_error *error);
void process_stats_free(struct process_stats *process);

/* The rest are for a process whose result is 0. */

/* The usage of all that is Fallow's. */
const struct fallow_usage *process_stats_total(const struct process_stats *process);

/* The share of Fallow's resident memory that holds nothing live. */
double process_stats_fragmentation(const struct process_stats *process);

/* Whether the usage at @index is the first of its kind. */
bool process_stats_starts_kind(const struct process_stats *process, size_t index);

void process_stats_write_text(FILE *file, const struct process_stats *process);
void process_stats_print_cold(const struct process_stats *process);

/* After a trim: why the rest is resident. */
void process_stats_print_staying(const struct process_stats *process);

#endif
