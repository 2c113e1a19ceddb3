// SPDX-License-Identifier: MIT
/* Keeps a comparison's samples and reduces them to medians and ratios. */
#include <math.h>
#include <stdlib.h>

#include "results.h"
#include "util.h"

static struct metric *results_find_or_add(struct results *results, const char *name)
{
	size_t count = results->subject_count * results->round_count;
	struct metric *metric;

	for (size_t i = 0; i < results->metric_count; i++) {
		if (!strcmp(results->metrics[i].name, name))
			return &results->metrics[i];
	}
	results->metrics =
		xreallocarray(results->metrics, results->metric_count + 1, sizeof(*metric));
	metric = &results->metrics[results->metric_count++];
	metric->name = xformat("%s", name);
	metric->samples = xreallocarray(NULL, count, sizeof(*metric->samples));
	for (size_t i = 0; i < count; i++)
		metric->samples[i] = NAN;
	return metric;
}

void results_record(struct results *results, const char *name, size_t subject, size_t round,
		    double value)
{
	results_find_or_add(results, name)->samples[subject * results->round_count + round] = value;
}

static int order_doubles(const void *left, const void *right)
{
	double one = *(const double *)left, other = *(const double *)right;

	return (one > other) - (one < other);
}

/* Ignores the values that are not finite, and returns whether any is. */
static bool spread_of(const double *values, size_t count, struct spread *spread)
{
	double *sorted = xreallocarray(NULL, count, sizeof(*sorted));
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		if (isfinite(values[i]))
			sorted[kept++] = values[i];
	}
	if (kept) {
		qsort(sorted, kept, sizeof(*sorted), order_doubles);
		spread->median = sorted[(kept - 1) / 2] / 2 + sorted[kept / 2] / 2;
		spread->min = sorted[0];
		spread->max = sorted[kept - 1];
	}
	free(sorted);
	return kept > 0;
}

bool results_summarise(const struct results *results, const struct metric *metric, size_t subject,
		       struct spread *spread)
{
	return spread_of(metric->samples + subject * results->round_count, results->round_count,
			 spread);
}

bool results_relate(const struct results *results, const struct metric *metric, size_t subject,
		    struct spread *ratio)
{
	const double *samples = metric->samples + subject * results->round_count;
	struct spread own, base;
	double *ratios;
	bool found;

	if (!results_summarise(results, metric, subject, &own) ||
	    !results_summarise(results, metric, 0, &base) || base.median <= 0)
		return false;
	ratios = xreallocarray(NULL, results->round_count, sizeof(*ratios));
	for (size_t round = 0; round < results->round_count; round++)
		ratios[round] = samples[round] / (subject ? metric->samples[round] : base.median);
	found = spread_of(ratios, results->round_count, ratio);
	ratio->median = own.median / base.median;
	free(ratios);
	return found;
}

void results_free(struct results *results)
{
	for (size_t i = 0; i < results->metric_count; i++) {
		free(results->metrics[i].name);
		free(results->metrics[i].samples);
	}
	free(results->metrics);
}
