/* SPDX-License-Identifier: MIT */
/* One look at a running process, and the three ways to print it. */
#ifndef FALLOWCTL_READING_H
#define FALLOWCTL_READING_H

#include <fallow/stats.h>

struct reading {
	pid_t pid;
	struct fallow_stats stats;
	struct fallow_usage *usages;
	size_t usage_count;
};

/* Whatever it returns, reading_free() must follow. */
int reading_take(struct reading *reading, pid_t pid, struct fallow_error *error);
void reading_free(struct reading *reading);

void reading_print_cold(const struct reading *reading);
void reading_print_text(const struct reading *reading);

/* On one line. */
void reading_print_json(const struct reading *reading);
void reading_print_openmetrics(const struct reading *reading);

#endif
