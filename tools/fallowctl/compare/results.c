/* SPDX-License-Identifier: MIT */
/* Keeps a comparison's samples, reduces them to medians and ratios, and lays those out. */
#include "tools/fallowctl/compare/results.h"

#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text/json.h"
#include "tools/fallowctl/cli/array.h"
#include "tools/fallowctl/cli/text.h"

#define GAP 3

struct spread {
	double median;
	double min;
	double max;
};

struct cell {
	char value[32];
	char ratio[64];
};

/* One metric, with a cell for each subject. */
struct column {
	const char *title;
	struct cell *cells;
	int value_width;
	int width;
};

static struct metric *results_find_or_add(struct results *results, const char *name)
{
	size_t count = results->subject_count * results->round_count;
	struct metric *metric;

	for (size_t i = 0; i < results->metric_count; i++) {
		if (!strcmp(results->metrics[i].name, name))
			return &results->metrics[i];
	}
	metric = ARRAY_APPEND(results->metrics, results->metric_count);
	metric->name = text_format("%s", name);
	metric->samples = array_resize(NULL, count, sizeof(*metric->samples));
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
	double *sorted = array_resize(NULL, count, sizeof(*sorted));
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

/* Returns false if @subject has no figures for @metric. */
static bool results_summarise(const struct results *results, const struct metric *metric,
			      size_t subject, struct spread *spread)
{
	return spread_of(metric->samples + subject * results->round_count, results->round_count,
			 spread);
}

/*
 * Relates @subject to the first subject: the ratio of their medians, and the extreme ratios within
 * one round. The first subject's runs are related to its own median. Returns false if there is
 * nothing to divide by.
 */
static bool results_relate(const struct results *results, const struct metric *metric,
			   size_t subject, struct spread *ratio)
{
	const double *samples = metric->samples + subject * results->round_count;
	struct spread own, base;
	double *ratios;
	bool found;

	if (!results_summarise(results, metric, subject, &own) ||
	    !results_summarise(results, metric, 0, &base) || base.median <= 0)
		return false;
	ratios = array_resize(NULL, results->round_count, sizeof(*ratios));
	for (size_t round = 0; round < results->round_count; round++)
		ratios[round] = samples[round] / (subject ? metric->samples[round] : base.median);
	found = spread_of(ratios, results->round_count, ratio);
	ratio->median = own.median / base.median;
	free(ratios);
	return found;
}

static int widest(int width, const char *text)
{
	int length = (int)strlen(text);

	return length > width ? length : width;
}

/* Three significant digits, and all of those before the point. */
static void results_format_value(struct cell *cell, double value)
{
	bool whole = fabs(value) >= 99.95 && fabs(value) < 1e15;

	snprintf(cell->value, sizeof(cell->value), whole ? "%.0f" : "%#.3g", value);
}

static void results_fill_cell(struct cell *cell, const struct results *results,
			      const struct metric *metric, size_t subject)
{
	struct spread spread;

	*cell = (struct cell){ .value = "-" };
	if (results_summarise(results, metric, subject, &spread))
		results_format_value(cell, spread.median);
	if (!results_relate(results, metric, subject, &spread))
		return;
	if (results->round_count == 1)
		snprintf(cell->ratio, sizeof(cell->ratio), " %.2fx", spread.median);
	else
		snprintf(cell->ratio, sizeof(cell->ratio), " %.2fx (%.2f-%.2f)", spread.median,
			 spread.min, spread.max);
}

static struct column results_make_column(const struct results *results, const struct metric *metric)
{
	struct column column = { .title = metric->name };
	int ratio_width = 0;

	column.cells = array_resize(NULL, results->subject_count, sizeof(*column.cells));
	for (size_t subject = 0; subject < results->subject_count; subject++) {
		struct cell *cell = &column.cells[subject];

		results_fill_cell(cell, results, metric, subject);
		column.value_width = widest(column.value_width, cell->value);
		ratio_width = widest(ratio_width, cell->ratio);
	}
	column.width = widest(column.value_width + ratio_width, column.title);
	return column;
}

/* Padding is printed only before the next cell, so that no line ends in blanks. */
static void results_print_columns(const struct results *results, int name_width,
				  const struct column *columns, size_t count)
{
	int owed = name_width - printf("\n%s", "subject") + 1;

	for (size_t i = 0; i < count; i++) {
		printf("%*s", owed + GAP, "");
		owed = columns[i].width - printf("%s", columns[i].title);
	}
	putchar('\n');
	for (size_t subject = 0; subject < results->subject_count; subject++) {
		owed = name_width - printf("%s", results->subjects[subject].name);
		for (size_t i = 0; i < count; i++) {
			const struct cell *cell = &columns[i].cells[subject];

			printf("%*s", owed + GAP, "");
			owed = columns[i].width -
			       printf("%*s%s", columns[i].value_width, cell->value, cell->ratio);
		}
		putchar('\n');
	}
}

/* Returns how many of the columns, at least one, fit beside the names. A pipe takes them all. */
static size_t results_fit(int name_width, const struct column *columns, size_t count)
{
	int used = name_width + GAP + columns[0].width;
	struct winsize terminal;
	size_t fitted;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) || !terminal.ws_col)
		return count;
	for (fitted = 1; fitted < count; fitted++) {
		used += GAP + columns[fitted].width;
		if (used > terminal.ws_col)
			break;
	}
	return fitted;
}

void results_print_table(const char *workload, const struct results *results)
{
	struct column *columns = array_resize(NULL, results->metric_count, sizeof(*columns));
	const char *base = results->subjects[0].name;
	int name_width = widest(0, "subject");
	size_t count = results->metric_count;

	for (size_t subject = 0; subject < results->subject_count; subject++)
		name_width = widest(name_width, results->subjects[subject].name);
	for (size_t i = 0; i < count; i++)
		columns[i] = results_make_column(results, &results->metrics[i]);

	if (results->round_count == 1)
		printf("%s: one run, and its ratio to %s\n", workload, base);
	else
		printf("%s: median of %zu runs, and its ratio to %s (lowest-highest)\n", workload,
		       results->round_count, base);
	for (size_t first = 0, fitted; first < count; first += fitted) {
		fitted = results_fit(name_width, columns + first, count - first);
		results_print_columns(results, name_width, columns + first, fitted);
	}

	for (size_t i = 0; i < count; i++)
		free(columns[i].cells);
	free(columns);
}

void results_write_json(FILE *file, const char *workload, const struct results *results)
{
	const char *separator = "";

	fputc('[', file);
	for (size_t subject = 0; subject < results->subject_count; subject++) {
		for (size_t i = 0; i < results->metric_count; i++) {
			struct spread spread;

			if (!results_summarise(results, &results->metrics[i], subject, &spread))
				continue;
			fprintf(file, "%s\n  {\"workload\": ", separator);
			json_write_string(file, workload);
			fputs(", \"subject\": ", file);
			json_write_string(file, results->subjects[subject].name);
			fputs(", \"metric\": ", file);
			json_write_string(file, results->metrics[i].name);
			fprintf(file, ", \"value\": %.10g, \"min\": %.10g, \"max\": %.10g}",
				spread.median, spread.min, spread.max);
			separator = ",";
		}
	}
	fputs("\n]\n", file);
}
