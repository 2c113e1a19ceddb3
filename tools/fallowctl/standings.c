// SPDX-License-Identifier: MIT
/* Lays results out as a table of ratios, or as JSON rows. */
#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text/json.h"
#include "standings.h"
#include "util.h"

#define GAP 3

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

static int widest(int width, const char *text)
{
	int length = (int)strlen(text);

	return length > width ? length : width;
}

/* Three significant digits, and all of those before the point. */
static void standings_format_value(struct cell *cell, double value)
{
	bool whole = fabs(value) >= 99.95 && fabs(value) < 1e15;

	snprintf(cell->value, sizeof(cell->value), whole ? "%.0f" : "%#.3g", value);
}

static void standings_fill_cell(struct cell *cell, const struct results *results,
				const struct metric *metric, size_t subject)
{
	struct spread spread;

	*cell = (struct cell){ .value = "-" };
	if (results_summarise(results, metric, subject, &spread))
		standings_format_value(cell, spread.median);
	if (!results_relate(results, metric, subject, &spread))
		return;
	if (results->round_count == 1)
		snprintf(cell->ratio, sizeof(cell->ratio), " %.2fx", spread.median);
	else
		snprintf(cell->ratio, sizeof(cell->ratio), " %.2fx (%.2f-%.2f)", spread.median,
			 spread.min, spread.max);
}

static struct column standings_make_column(const struct results *results,
					   const struct metric *metric)
{
	struct column column = { .title = metric->name };
	int ratio_width = 0;

	column.cells = xreallocarray(NULL, results->subject_count, sizeof(*column.cells));
	for (size_t subject = 0; subject < results->subject_count; subject++) {
		struct cell *cell = &column.cells[subject];

		standings_fill_cell(cell, results, metric, subject);
		column.value_width = widest(column.value_width, cell->value);
		ratio_width = widest(ratio_width, cell->ratio);
	}
	column.width = widest(column.value_width + ratio_width, column.title);
	return column;
}

/* Padding is owed rather than printed, so that no line ends in blanks. */
static void standings_print_block(const struct subject_list *list, int name_width,
				  const struct column *columns, size_t count)
{
	int owed = name_width - printf("\n%s", "subject") + 1;

	for (size_t i = 0; i < count; i++) {
		printf("%*s", owed + GAP, "");
		owed = columns[i].width - printf("%s", columns[i].title);
	}
	putchar('\n');
	for (size_t subject = 0; subject < list->count; subject++) {
		owed = name_width - printf("%s", list->subjects[subject].name);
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
static size_t standings_fit(int name_width, const struct column *columns, size_t count)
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

void standings_print_table(const char *workload, const struct subject_list *list,
			   const struct results *results)
{
	struct column *columns = xreallocarray(NULL, results->metric_count, sizeof(*columns));
	const char *base = list->subjects[0].name;
	int name_width = widest(0, "subject");
	size_t count = results->metric_count;

	for (size_t subject = 0; subject < list->count; subject++)
		name_width = widest(name_width, list->subjects[subject].name);
	for (size_t i = 0; i < count; i++)
		columns[i] = standings_make_column(results, &results->metrics[i]);

	if (results->round_count == 1)
		printf("%s: one run, and its ratio to %s\n", workload, base);
	else
		printf("%s: median of %zu runs, and its ratio to %s (lowest-highest)\n", workload,
		       results->round_count, base);
	for (size_t first = 0, fitted; first < count; first += fitted) {
		fitted = standings_fit(name_width, columns + first, count - first);
		standings_print_block(list, name_width, columns + first, fitted);
	}

	for (size_t i = 0; i < count; i++)
		free(columns[i].cells);
	free(columns);
}

void standings_write_json(FILE *file, const char *workload, const struct subject_list *list,
			  const struct results *results)
{
	const char *separator = "";

	fputc('[', file);
	for (size_t subject = 0; subject < list->count; subject++) {
		for (size_t i = 0; i < results->metric_count; i++) {
			struct spread spread;

			if (!results_summarise(results, &results->metrics[i], subject, &spread))
				continue;
			fprintf(file, "%s\n  {\"workload\": ", separator);
			json_write_string(file, workload);
			fputs(", \"subject\": ", file);
			json_write_string(file, list->subjects[subject].name);
			fputs(", \"metric\": ", file);
			json_write_string(file, results->metrics[i].name);
			fprintf(file, ", \"value\": %.10g, \"min\": %.10g, \"max\": %.10g}",
				spread.median, spread.min, spread.max);
			separator = ",";
		}
	}
	fputs("\n]\n", file);
}
