/* SPDX-License-Identifier: MIT */
/* Every figure of a comparison, by metric, subject and round; printed for people or for programs. */
#ifndef FALLOWCTL_COMPARE_RESULTS_H
#define FALLOWCTL_COMPARE_RESULTS_H

#include <stdio.h>

#include "tools/fallowctl/compare/subject.h"

struct metric {
	char *name;
	/* A row of rounds for each subject; NaN where a run gave no figure. */
	double *samples;
};

struct results {
	size_t subject_count;
	const struct subject *subjects;
	size_t round_count;
	/* In order of first appearance. */
	struct metric *metrics;
	size_t metric_count;
};

/* Replaces any figure that this run already has for the metric. */
void results_record(struct results *results, const char *name, size_t subject, size_t round,
		    double value);

void results_print_table(const char *workload, const struct results *results);
void results_write_json(FILE *file, const char *workload, const struct results *results);
#endif
