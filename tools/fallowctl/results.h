/* SPDX-License-Identifier: MIT */
/* Every figure of a comparison, by metric, subject and round. */
#ifndef FALLOWCTL_RESULTS_H
#define FALLOWCTL_RESULTS_H

#include <stdbool.h>
#include <stddef.h>

struct metric {
	char *name;
	/* A row of rounds for each subject; NaN where a run gave no figure. */
	double *samples;
};

struct results {
	size_t subject_count;
	size_t round_count;
	/* In order of first appearance. */
	struct metric *metrics;
	size_t metric_count;
};

struct spread {
	double median;
	double min;
	double max;
};

/* Replaces any figure that this run already has for the metric. */
void results_record(struct results *results, const char *name, size_t subject, size_t round,
		    double value);

/* Returns false if @subject has no figures for @metric. */
bool results_summarise(const struct results *results, const struct metric *metric, size_t subject,
		       struct spread *spread);

/*
 * Relates @subject to the first subject: the ratio of their medians, and the extreme ratios within
 * one round. The first subject's runs are related to its own median. Returns false if there is
 * nothing to divide by.
 */
bool results_relate(const struct results *results, const struct metric *metric, size_t subject,
		    struct spread *ratio);

void results_free(struct results *results);

#endif
