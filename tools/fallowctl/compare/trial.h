/* SPDX-License-Identifier: MIT */
/* One run of the user's command on one subject. */
#ifndef FALLOWCTL_COMPARE_TRIAL_H
#define FALLOWCTL_COMPARE_TRIAL_H

#include <stddef.h>
#include <stdio.h>

#include "tools/fallowctl/compare/results.h"
#include "tools/fallowctl/compare/subject.h"

struct trial {
	const struct subject *subject;
	double wall_seconds;
	double cpu_seconds;
	size_t peak_bytes;
	/* The command's standard output. The caller may take it and leave NULL. */
	FILE *output;
	/* What the command wrote to $COMPARE_METRICS. */
	FILE *metrics;
};

/* Exits, naming @subject, unless the command succeeds. */
void trial_run(struct trial *trial, const struct subject *subject, char *const *command);

/* Records the measured figures, then the command's own. Exits if those are malformed. */
void trial_record(const struct trial *trial, struct results *results, size_t subject, size_t round);

/* Returns the number of the first line at which the output departs from @expected, or 0. */
size_t trial_find_difference(const struct trial *trial, FILE *expected);

void trial_close(struct trial *trial);

#endif
